#include "schedule/host/key_sweep.h"

#include <algorithm>
#include <numeric>

#include "support/arithmetic.h"

namespace kermes::schedule::host {

using ir::Opcode;
using kernel::Value;
using kernel::Values;

namespace {

constexpr ir::ElementType kF32 = ir::ElementType::F32;
constexpr int64_t kMaxBlockKeys = 256;  // Enough to hide the work that is done once for a row.
constexpr int64_t kMaxTaskRows = 384;   // And to hide the packing.

}  // namespace

KeySweep::KeySweep(Context& c, const AttentionOperands& a)
    : lanes(c.cpu.vector_bytes / byte_size(kF32)), b_(c.b), elements_(c.elements), a_(a) {
  choose_blocking(c.cpu);
  for (const Tiling& t : key_tilings_) {
    keys_.emplace_back(b_, "keys", kF32, t);
    queries_.push_back(b_.shared("queries", kF32, task_rows * t.block_depth));
  }
  for (const Tiling& t : value_tilings_) {
    values_.emplace_back(b_, "values", kF32, t);
    sums_.push_back(b_.shared("sums", kF32, task_rows * width_));
  }
  for (int i = 0; i < std::max(a.products, a.values); ++i)
    scores_.push_back(b_.shared("scores", kF32, height * block_keys));
}

void KeySweep::choose_blocking(const kernel::Cpu& cpu) {
  Tiling tile{.instruction = lane_product(cpu, kF32, kF32), .lanes = lanes};
  choose_tile(a_.queries, a_.features, cpu, tile);
  height = tile.tile_rows;
  auto reading = [&](Runs runs, int64_t depth, int64_t columns) {
    Tiling t = tile;
    t.right = right_reading({{runs.outer}, {runs.depth}}, depth, columns, lanes);
    return t;
  };
  int unit = tile.tile_columns;
  for (int i = 0; i < a_.products; ++i) {
    key_tilings_.push_back(reading(a_.key_runs[i], a_.depth_of(i), a_.keys));
    key_tilings_.back().block_depth = a_.depth_of(i);
  }
  for (Runs runs : a_.value_runs) {
    const Tiling& t = value_tilings_.emplace_back(reading(runs, a_.keys, a_.features));
    if (t.right.along_depth) unit = std::lcm(unit, t.right.lanes);
  }

  // Smaller blocks follow the edge of a mask more closely. Larger ones read a bias in runs that
  // are long enough for the prefetchers.
  int64_t widths = a_.products * a_.depth + a_.values * a_.features;
  int64_t most = std::min(kMaxBlockKeys, cpu.l2_bytes / 4 / (byte_size(kF32) * widths));
  if (a_.loaded_inputs > 0) most *= 2;
  if (a_.is_sparse) most = std::min(most, kMaxBlockKeys / 2);
  block_keys = round_up(ceil_div(a_.keys, ceil_div(a_.keys, std::max<int64_t>(most, unit))), unit);
  width_ = round_up(a_.features, tile.tile_columns);
  for (Tiling& t : key_tilings_) t.task_columns = block_keys;
  for (Tiling& t : value_tilings_) {
    t.block_depth = block_keys;
    t.task_columns = width_;
  }

  groups_ = useful_groups(cpu, a_.batches * a_.queries * a_.keys * widths / lanes);
  int64_t parts = std::max(ceil_div(a_.queries, kMaxTaskRows), ceil_div(groups_, a_.batches));
  task_rows = round_up(ceil_div(a_.queries, parts), height);
}

void KeySweep::for_tasks(const std::function<void()>& body) {
  int64_t parts = ceil_div(a_.queries, task_rows);
  parallel_for(b_, a_.batches * parts, groups_, [&](const Index& task) {
    batch = task / parts;
    rows = {task % parts, task_rows, a_.queries};
    for (const kernel::ArrayRef& array : sums_) clear(b_, array, 0, b_.array(array).size, lanes);
    for (Panels& panels : values_) panels.clear_padding(Part::whole(a_.features));
    for (int i = 0; i < a_.products; ++i) {
      if (a_.queries % height != 0) clear(b_, queries_[i], 0, b_.array(queries_[i]).size, lanes);
      for_each(b_, rows, [&](const Index& m) {
        for_vectors(b_, Part::whole(a_.depth_of(i)), lanes, [&](const Index& k) {
          b_.store(queries_[i], (m - rows.begin()) * a_.depth_of(i) + k, read(a_.query[i], m, k));
        });
      });
    }
    body();
  });
}

void KeySweep::take_blocks(const Index& first, const std::function<Value(const Part&)>& is_needed,
                           const Weigh& weigh) {
  int64_t blocks = ceil_div(a_.keys, block_keys);
  b_.loop(blocks, [&](const Index& turn) {
    block = {(first + turn) % blocks, block_keys, a_.keys};
    Value is_packed = b_.variable(b_.constant(ir::ElementType::Bool, 0));
    b_.loop(all_steps(b_, rows, height), [&](const Index& i) {
      Part strip{rows.number * (task_rows / height) + i, height, a_.queries};
      b_.when(is_needed(strip), [&] {
        b_.when(b_.math(Opcode::Not, {b_.get(is_packed)}), [&] { pack(); });
        b_.set(is_packed, b_.constant(ir::ElementType::Bool, 1));
        for (int product = 0; product < a_.products; ++product) find_scores(product, i * height);
        for_each(b_, strip, [&](const Index& m) { weigh(m, m - strip.begin()); });
        for (int value = 0; value < a_.values; ++value) add_values(value, i * height);
      });
    });
  });
}

Value KeySweep::sees_block(const Part& strip) {
  if (!a_.is_sparse) return nullptr;
  auto [first, end] = a_.reach(b_, elements_, batch, strip.begin(), strip.size);
  return b_.both(b_.less(first, block.begin() + block_keys), b_.less(block.begin(), end));
}

Value KeySweep::sum(int value, const Index& m, const Index& f) {
  return b_.load(sums_[value], (m - rows.begin()) * width_ + f);
}

void KeySweep::scale_sums(const Index& m, Value factor) {
  for_vectors(b_, Part::whole(width_), lanes, [&](const Index& f) {
    b_.store(sums_[0], (m - rows.begin()) * width_ + f,
             b_.math(Opcode::Mul, {sum(0, m, f), factor}));
  });
}

Value KeySweep::folded(Value x, const std::function<Value(Value, Value)>& combine) {
  for (int step = lanes / 2; step > 0; step /= 2) {
    std::vector<int> picks(lanes);
    for (int lane = 0; lane < lanes; ++lane) picks[lane] = lane ^ step;
    x = combine(x, b_.shuffle(x, x, picks));
  }
  return x;
}

Value KeySweep::padded(Value x, double fill) {
  return x->type.lanes == lanes ? x : b_.join({x, b_.constant(kF32, fill, lanes - x->type.lanes)});
}

// An index into a ragged part seems to reach past the axis, which would leave divisions in
// addresses. This is the same index with its true range.
Index KeySweep::within(const Index& index, int64_t extent) {
  if (index.max() < extent) return index;
  Index own_lanes = b_.lanes(b_.lanes_of(index));
  return b_.index_of(b_.value_of(index - own_lanes), 0, extent - 1 - own_lanes.max()) + own_lanes;
}

Value KeySweep::read(ir::Value x, const Index& row, const Index& column) {
  return b_.convert(elements_.at(x, {batch, within(row, x.dims()[1]), column}), kF32);
}

void KeySweep::pack() {
  for (int i = 0; i < a_.products; ++i) {
    keys_[i].clear_padding(block);
    keys_[i].pack(Part::whole(a_.depth_of(i)), block,
                  [&](const Index& k, const Index& n) { return read(a_.key[i], n, k); });
  }
  for (int i = 0; i < a_.values; ++i) {
    values_[i].pack(block, Part::whole(a_.features),
                    [&](const Index& n, const Index& f) { return read(a_.value[i], n, f); });
  }
}

void KeySweep::find_scores(int product, const Index& top) {
  int64_t depth = a_.depth_of(product), columns = key_tilings_[product].tile_columns;
  Strided queries{queries_[product], depth}, scores{scores_[product], block_keys};
  b_.loop(all_steps(b_, block, columns), [&](const Index& j) {
    keys_[product].multiply(queries.from(top, 0), height, Part::whole(depth), j * columns,
                            scores.from(0, j * columns), b_.constant(ir::ElementType::Bool, 0));
  });
}

void KeySweep::add_values(int value, const Index& top) {
  int64_t columns = value_tilings_[value].tile_columns;
  Strided weights{scores_[value], block_keys}, sums{sums_[value], width_};
  b_.loop(width_ / columns, [&](const Index& j) {
    values_[value].multiply(weights, height, block, j * columns, sums.from(top, j * columns),
                            b_.constant(ir::ElementType::Bool, 1));
  });
}

}  // namespace kermes::schedule::host
