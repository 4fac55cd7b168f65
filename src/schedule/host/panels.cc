#include "schedule/host/panels.h"

#include <numeric>

namespace kermes::schedule::host {

using kernel::Value;
using kernel::Values;

namespace {

constexpr int64_t kFarBytes = 64 << 10;  // More than any L1 cache holds.

}  // namespace

void clear(kernel::Builder& b, const kernel::ArrayRef& array, const Index& first, int64_t count,
           int lanes) {
  for_vectors(b, Part::whole(count), lanes, [&](const Index& i) {
    b.store(array, first + i, b.constant(b.array(array).element, 0));
  });
}

Panels::Panels(kernel::Builder& b, std::string name, ir::ElementType type, const Tiling& t)
    : b_(b),
      t_(t),
      type_(type),
      margin_(t.right.along_depth ? t.right.lanes : 0),
      array_(b.shared(std::move(name), type,
                      (t.block_depth + margin_) * t.task_columns + margin_ * t.tile_columns)) {}

Index Panels::at(const Index& k, const Index& n) const {
  Index row = n / t_.tile_columns * (t_.block_depth + margin_) + margin_ + k;
  return row * t_.tile_columns + n % t_.tile_columns;
}

void Panels::clear_padding(const Part& columns) {
  if (columns.total % t_.tile_columns == 0) return;
  Index last = (all_steps(b_, columns, t_.tile_columns) - 1) * t_.tile_columns;
  clear(b_, array_, at(0, last), t_.block_depth * t_.tile_columns, t_.lanes);
}

void Panels::pack(const Part& depth, const Part& columns, const Element& right) {
  if (t_.right.along_depth) return pack_transposed(depth, columns, right);
  int64_t run = t_.right.run;
  if (run < columns.total && run % t_.lanes != 0 && t_.lanes % run != 0)
    return pack_by_lines(depth, columns, right);
  for_each(b_, depth, [&](const Index& k) {
    for_vectors_in_runs(b_, columns, run, t_.lanes, [&](const Index& n) {
      b_.store(array_, at(k - depth.begin(), n - columns.begin()), right(k, n));
    });
  });
}

// Runs that would straddle panels are first put end to end.
void Panels::pack_by_lines(const Part& depth, const Part& columns, const Element& right) {
  int64_t size = t_.task_columns + 2 * t_.lanes;
  kernel::ArrayRef line = b_.shared("line", type_, size);
  clear(b_, line, 0, size, t_.lanes);
  line.base = t_.lanes;
  for_each(b_, depth, [&](const Index& k) {
    cover_runs(b_, columns, t_.right.run, t_.right.lanes, [&](const Index& first) {
      Index n = first + b_.lanes(t_.right.lanes);
      b_.store(line, n - columns.begin(), right(k, n));
    });
    b_.loop(all_steps(b_, columns, t_.tile_columns), [&](const Index& panel) {
      for (int v = 0; v < vectors(); ++v) {
        Index n = panel * t_.tile_columns + column_of(v);
        b_.store(array_, at(k - depth.begin(), n), b_.load(line, n));
      }
    });
  });
}

void Panels::pack_transposed(const Part& depth, const Part& columns, const Element& right) {
  int count = t_.right.lanes;
  for_runs(b_, columns, t_.lanes, [&](const Index& n, int width) {
    auto turn = [&](const Index& k) {
      Values square(t_.lanes, b_.constant(type_, 0, t_.lanes));
      for (int i = 0; i < width; ++i)
        square[i] = widened(b_, b_.splat(right(k + b_.lanes(count), n + i), count), t_.lanes);
      transpose(b_, square);
      for (int i = 0; i < count; ++i) {
        b_.store(array_, at(k - depth.begin() + i, n - columns.begin() + b_.lanes(t_.lanes)),
                 square[i]);
      }
    };
    cover_runs(b_, depth, t_.right.run, count, turn, /*unroll=*/1);
  });
}

void Panels::multiply(const Strided& left, int rows, const Part& depth, const Index& n,
                      const Strided& sums, Value adds) {
  if (t_.instruction) {
    // Enough multiply-adds in a trip to hide the loop's own instructions.
    int unroll =
        std::gcd<int64_t>(std::gcd(depth.total, depth.size), rows * vectors() > 16 ? 2 : 4);
    kernel::Microkernel tile{
        .instruction = t_.instruction,
        .rows = rows,
        .vectors = vectors(),
        .unroll = unroll,
        .row_step = left.row_step,
        .depth_step = left.column_step,
        .pitch = sums.row_step,
        .prefetches_sums = b_.array(sums.array).size * byte_size(type_) > kFarBytes};
    return b_.multiply(tile, left.array, {array_.id, at(0, n)}, whole_steps(b_, depth, unroll),
                       sums.array, adds);
  }
  Values tile(rows * vectors());
  for (Value& sum : tile) sum = b_.variable(b_.constant(type_, 0, t_.lanes));
  add_products(
      b_, tile, depth,
      [&](const Index& row, const Index& k) { return b_.load(left.from(row, k).array, 0); },
      [&](const Index& k) {
        Values right;
        for (int v = 0; v < vectors(); ++v)
          right.push_back(b_.load(array_, at(k, n + column_of(v))));
        return right;
      });
  for (int i = 0; i < std::ssize(tile); ++i) {
    Index place = i / vectors() * sums.row_step + column_of(i % vectors());
    Value sum = b_.get(tile[i]),
          total = b_.math(ir::Opcode::Add, {b_.load(sums.array, place), sum});
    b_.store(sums.array, place, b_.math(ir::Opcode::Select, {adds, total, sum}));
  }
}

void add_products(kernel::Builder& b, const Values& tile, const Part& depth,
                  const Panels::Element& left, const std::function<Values(const Index&)>& right) {
  b.loop(whole_steps(b, depth, 1), [&](const Index& k) {
    Values vectors = right(k);
    for (size_t row = 0; row < tile.size() / vectors.size(); ++row) {
      Value factor = left(row, k);
      for (size_t v = 0; v < vectors.size(); ++v) {
        Value sum = tile[row * vectors.size() + v];
        b.set(sum, b.mul_add(factor, vectors[v], b.get(sum)));
      }
    }
  });
}

void finish_block(Context& c, const Gemm& gemm, const Index& batch, const Part& rows,
                  const Part& columns, const Panels::Element& sum) {
  int lanes = c.cpu.vector_bytes / byte_size(gemm.accumulator);
  if (int wide = lanes * c.interleaved_lanes / c.lanes;
      gemm.result_run % wide == 0 && columns.size % wide == 0)
    lanes = wide;
  for_each(c.b, rows, [&](const Index& m) {
    for_vectors_in_runs(c.b, columns, gemm.result_run, lanes, [&](const Index& n) {
      gemm.finish(c.b, c.elements, batch, m, n, sum(m - rows.begin(), n - columns.begin()));
    });
  });
}

}  // namespace kermes::schedule::host
