// Flash attention. Each task owns some queries of one head. It packs a block of keys and values,
// which stays in the L2 cache, and takes the queries through it a strip of one tile's rows at a
// time: scores, weights and weighted values. The scores never leave the L1 cache.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "schedule/attention_problem.h"
#include "schedule/host/panels.h"
#include "schedule/host/schedules.h"
#include "schedule/maths.h"
#include "support/arithmetic.h"

namespace kermes::schedule::host {

using ir::Opcode;
using kernel::Value;
using kernel::Values;

namespace {

constexpr ir::ElementType kF32 = ir::ElementType::F32;
constexpr int64_t kMaxBlockKeys = 256;  // Enough to hide the work that is done once for a row.
constexpr int64_t kMaxTaskRows = 384;   // And to hide the packing.

// The tilings of the two products, which have one tile and one strip.
struct Blocking {
  Blocking(const AttentionProblem& a, const kernel::Cpu& cpu) {
    int bytes = byte_size(kF32), lanes = scores.lanes = cpu.vector_bytes / bytes;
    choose_tile(a.queries, a.features, cpu, scores);
    sums = scores;
    auto reading = [&](Runs runs, int64_t depth, int64_t columns) {
      return right_reading({{runs.outer}, {runs.depth}}, depth, columns, lanes);
    };
    scores.right = reading(a.key_runs, a.depth, a.keys);
    sums.right = reading(a.value_runs, a.keys, a.features);

    // Smaller blocks follow the edge of a mask more closely. Larger ones read a bias in runs that
    // are long enough for the prefetchers.
    int64_t most = std::min(kMaxBlockKeys, cpu.l2_bytes / 4 / (bytes * (a.depth + a.features)));
    if (a.loaded_inputs > 0) most *= 2;
    if (a.is_sparse()) most = std::min(most, kMaxBlockKeys / 2);
    int unit = std::lcm(scores.tile_columns, sums.right.along_depth ? sums.right.lanes : 1);
    keys = round_up(ceil_div(a.keys, ceil_div(a.keys, std::max<int64_t>(most, unit))), unit);
    scores.block_depth = a.depth;
    scores.task_columns = sums.block_depth = keys;
    sums.task_columns = round_up(a.features, sums.tile_columns);

    groups = useful_groups(cpu, a.batches * a.queries * a.keys * (a.depth + a.features) / lanes);
    int64_t parts = std::max(ceil_div(a.queries, kMaxTaskRows), ceil_div(groups, a.batches));
    rows = round_up(ceil_div(a.queries, parts), scores.tile_rows);
  }

  Tiling scores, sums;
  int64_t keys = 1;  // Of a block.
  int64_t rows = 1;  // Of a task.
  int64_t groups = 1;
};

class Attention {
 public:
  explicit Attention(Context& c)
      : b_(c.b),
        elements_(c.elements),
        a_(c.fusion),
        t_(a_, c.cpu),
        lanes_(t_.scores.lanes),
        height_(t_.scores.tile_rows),
        width_(t_.sums.task_columns),
        keys_(b_, "keys", kF32, t_.scores),
        values_(b_, "values", kF32, t_.sums),
        queries_(b_.shared("queries", kF32, t_.rows * a_.depth)),
        scores_(b_.shared("scores", kF32, height_ * t_.keys)),
        sums_(b_.shared("sums", kF32, t_.rows * width_)),
        totals_(b_.shared("totals", kF32, t_.rows * lanes_)),
        counts_(b_.shared("counts", kF32, t_.rows * lanes_)),
        row_maxima_(b_.shared("row_maxima", kF32, t_.rows)),
        scales_(b_.shared("scales", kF32, height_)) {}

  void emit() {
    int64_t parts = ceil_div(a_.queries, t_.rows), blocks = ceil_div(a_.keys, t_.keys);
    parallel_for(b_, a_.batches * parts, t_.groups, [&](const Index& task) {
      batch_ = task / parts;
      rows_ = {task % parts, t_.rows, a_.queries};
      start();
      // Hidden blocks come last, when it is known whether they can be left out.
      Index first = a_.is_sparse() ? reach(rows_).first / t_.keys : 0;
      b_.loop(blocks, [&](const Index& i) {
        block_ = {(first + i) % blocks, t_.keys, a_.keys};
        take_block();
      });
      finish();
    });
  }

 private:
  Value number(double x, int lanes = 1) { return b_.constant(kF32, x, lanes); }
  Value add(Value x, Value y) { return b_.math(Opcode::Add, {x, y}); }
  // Passes over NaN in `x`.
  Value larger(Value row_max, Value x) {
    return b_.math(Opcode::Select, {b_.math(Opcode::Less, {row_max, x}), x, row_max});
  }

  // Combines the lanes of `x`, in every lane.
  Value folded(Value x, Value (Attention::*combine)(Value, Value)) {
    for (int step = lanes_ / 2; step > 0; step /= 2) {
      std::vector<int> picks(lanes_);
      for (int lane = 0; lane < lanes_; ++lane) picks[lane] = lane ^ step;
      x = (this->*combine)(x, b_.shuffle(x, x, picks));
    }
    return x;
  }

  Value padded(Value x, double fill) {
    return x->type.lanes == lanes_ ? x : b_.join({x, number(fill, lanes_ - x->type.lanes)});
  }

  // An index into a ragged part seems to reach past the axis, which would leave divisions in
  // addresses. This is the same index with its true range.
  Index within(const Index& index, int64_t extent) {
    if (index.max() < extent) return index;
    Index lanes = b_.lanes(b_.lanes_of(index));
    return b_.index_of(b_.value_of(index - lanes), 0, extent - 1 - lanes.max()) + lanes;
  }

  Value read(ir::Value x, const Index& row, const Index& column) {
    return b_.convert(elements_.at(x, {batch_, within(row, x.dims()[1]), column}), kF32);
  }

  // Each lane keeps a total of its own.
  Index lanes_at(const Index& m) { return (m - rows_.begin()) * lanes_ + b_.lanes(lanes_); }
  Value sum_of(const kernel::ArrayRef& array, const Index& m) {
    return b_.extract(folded(b_.load(array, lanes_at(m)), &Attention::add), 0);
  }

  AttentionProblem::Reach reach(const Part& rows) {
    return a_.reach(b_, elements_, batch_, rows.begin(), rows.size);
  }

  void start() {
    for (const kernel::ArrayRef& array : {sums_, totals_, counts_, scales_})
      clear(b_, array, 0, b_.array(array).size, lanes_);
    if (a_.queries % height_ != 0) clear(b_, queries_, 0, b_.array(queries_).size, lanes_);
    values_.clear_padding(Part::whole(a_.features));
    for_each(b_, rows_, [&](const Index& m) {
      b_.store(row_maxima_, m - rows_.begin(), number(AttentionProblem::kLowestMax));
      for_vectors(b_, Part::whole(a_.depth), lanes_, [&](const Index& k) {
        b_.store(queries_, (m - rows_.begin()) * a_.depth + k, read(a_.query, m, k));
      });
    });
  }

  void pack() {
    keys_.clear_padding(block_);
    keys_.pack(Part::whole(a_.depth), block_,
               [&](const Index& k, const Index& n) { return read(a_.key, n, k); });
    values_.pack(block_, Part::whole(a_.features),
                 [&](const Index& n, const Index& f) { return read(a_.value, n, f); });
  }

  void take_block() {
    Value is_packed = b_.variable(b_.constant(ir::ElementType::Bool, 0));
    b_.loop(all_steps(b_, rows_, height_), [&](const Index& i) {
      Part strip{rows_.number * (t_.rows / height_) + i, height_, a_.queries};
      b_.when(a_.is_sparse() ? needs_block(strip) : nullptr, [&] {
        b_.when(b_.math(Opcode::Not, {b_.get(is_packed)}), [&] { pack(); });
        b_.set(is_packed, b_.constant(ir::ElementType::Bool, 1));
        find_scores(i * height_);
        for_each(b_, strip, [&](const Index& m) { find_weights(m, m - strip.begin()); });
        add_values(i * height_);
      });
    });
  }

  Value needs_block(const Part& strip) {
    auto [first, end] = reach(strip);
    Value is_seen = b_.both(b_.less(first, block_.begin() + t_.keys), b_.less(block_.begin(), end));
    Value is_needed = b_.variable(is_seen);
    b_.when(b_.math(Opcode::Not, {is_seen}), [&] {
      for_each(b_, strip, [&](const Index& m) {
        Value row_max = b_.load(row_maxima_, m - rows_.begin());
        Value is_settled = a_.is_settled(b_, elements_, row_max, sum_of(totals_, m));
        b_.set(is_needed,
               b_.math(Opcode::Or, {b_.get(is_needed), b_.math(Opcode::Not, {is_settled})}));
      });
    });
    return b_.get(is_needed);
  }

  void find_scores(const Index& top) {
    b_.loop(all_steps(b_, block_, t_.scores.tile_columns), [&](const Index& j) {
      Index n = j * t_.scores.tile_columns;
      Values tile = keys_.new_tile();
      keys_.multiply(tile, Part::whole(a_.depth), n, [&](const Index& row, const Index& k) {
        return b_.load(queries_, (top + row) * a_.depth + k);
      });
      for (int i = 0; i < std::ssize(tile); ++i) {
        b_.store(scores_, keys_.row_of(i) * t_.keys + n + keys_.column_of(i), b_.get(tile[i]));
      }
    });
  }

  // Turns a row of scores into logits, and then into weights.
  void find_weights(const Index& m, const Index& row) {
    auto at = [&](const Index& n) { return row * t_.keys + n - block_.begin(); };
    auto place = [&](const Index& n) {
      return Indices{batch_, within(m, a_.queries), within(n, a_.keys)};
    };
    Value old_max = b_.splat(b_.load(row_maxima_, m - rows_.begin()), lanes_);
    Value row_maxima = b_.variable(old_max);
    for_vectors(b_, block_, lanes_, [&](const Index& n) {
      Value logit = a_.logit(elements_, place(n), b_.load(scores_, at(n)));
      b_.store(scores_, at(n), logit);
      b_.set(row_maxima, larger(b_.get(row_maxima), padded(logit, -INFINITY)));
    });
    Value row_max = b_.extract(folded(b_.get(row_maxima), &Attention::larger), 0);
    auto power_of = [&](Value x) { return decay(b_, b_.math(Opcode::Sub, {x, row_max})); };
    Value scale = b_.math(
        Opcode::Select, {b_.math(Opcode::Less, {old_max, row_max}), power_of(old_max), number(1)});
    b_.store(row_maxima_, m - rows_.begin(), row_max);
    b_.store(scales_, row, b_.extract(scale, 0));

    Value totals = b_.variable(number(0, lanes_)), counts = b_.variable(number(0, lanes_));
    for_vectors(b_, block_, lanes_, [&](const Index& n) {
      Value power = power_of(b_.load(scores_, at(n)));
      auto [weight, count] = a_.weigh(b_, elements_, place(n), power);
      b_.store(scores_, at(n), weight);
      b_.set(totals, add(b_.get(totals), padded(power, 0)));
      if (a_.counts_keys()) b_.set(counts, add(b_.get(counts), padded(count, 0)));
    });
    b_.store(totals_, lanes_at(m),
             b_.mul_add(b_.load(totals_, lanes_at(m)), scale, b_.get(totals)));
    if (a_.counts_keys())
      b_.store(counts_, lanes_at(m), add(b_.load(counts_, lanes_at(m)), b_.get(counts)));
  }

  void add_values(const Index& top) {
    b_.loop(width_ / t_.sums.tile_columns, [&](const Index& j) {
      Index f = j * t_.sums.tile_columns;
      Values tile = values_.new_tile();
      values_.multiply(tile, block_, f, [&](const Index& row, const Index& n) {
        return b_.load(scores_, row * t_.keys + n);
      });
      for (int i = 0; i < std::ssize(tile); ++i) {
        Index at = (top + values_.row_of(i)) * width_ + f + values_.column_of(i);
        Value scale = b_.load(scales_, values_.row_of(i));
        b_.store(sums_, at, b_.mul_add(b_.load(sums_, at), scale, b_.get(tile[i])));
      }
    });
  }

  void finish() {
    int lanes = a_.result_run == a_.features ? lanes_ : std::gcd<int64_t>(a_.result_run, lanes_);
    for_each(b_, rows_, [&](const Index& m) {
      Value normaliser = a_.normaliser(b_, sum_of(totals_, m), sum_of(counts_, m));
      for_vectors(b_, Part::whole(a_.features), lanes, [&](const Index& f) {
        Value sum = b_.load(sums_, (m - rows_.begin()) * width_ + f);
        a_.finish(b_, elements_, {batch_, within(m, a_.queries), f},
                  b_.math(Opcode::Mul, {sum, normaliser}));
      });
    });
  }

  kernel::Builder& b_;
  Elements& elements_;
  AttentionProblem a_;
  Blocking t_;
  int lanes_, height_;  // Of a vector, and of a strip.
  int64_t width_;       // Of a row of sums.
  Panels keys_, values_;
  kernel::ArrayRef queries_, scores_, sums_, totals_, counts_, row_maxima_, scales_;
  Index batch_;
  Part rows_, block_;
};

}  // namespace

void attention(Context& c) { Attention(c).emit(); }

}  // namespace kermes::schedule::host
