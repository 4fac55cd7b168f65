#include "expand/linalg/triangular.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "expand/linalg/matrix.h"
#include "support/arithmetic.h"

namespace kermes::expand::linalg {
namespace {

// As many workgroups as a large card runs at once.
constexpr int64_t kManyGroups = 512;
constexpr int64_t kNarrowestStrip = 4;
constexpr int64_t kCholeskyStrip = 32;  // With its corner, it fits a workgroup's own memory.

// Columns of a right-hand side are independent, so each strip of them has a workgroup to itself.
struct Strip {
  int64_t height = kBlock, width = kBlock;
};

// A step of substitution reads a whole strip, so it takes as long for any strip of one area. A
// taller one needs fewer launches, and leaves more strips to fill the card with.
Strip strip_for(Array b) {
  if (!b.scope().launches_are_costly) return {};
  int64_t wanted = std::max(ceil_div(b.dims()[0] * b.width(), kManyGroups),
                            kBlock * kBlock / std::max<int64_t>(b.height(), 1));
  int64_t width = std::clamp<int64_t>(std::bit_ceil<uint64_t>(wanted), kNarrowestStrip, kBlock);
  return {kBlock * kBlock / width, width};
}

// From [batch * strips, height, strip's width].
Array from_strips(Array strips, int64_t batch, int64_t width) {
  int64_t count = strips.dims()[0] / batch, height = strips.height();
  return strips.reshape({batch, count, height, strips.width()})
      .permuted({0, 2, 1, 3})
      .reshape({batch, height, count * strips.width()})
      .slice(kColumns, 0, width);
}

// The first column of each strip of each matrix.
Array strip_starts(Array x, int64_t strip_width) {
  int64_t batch = x.dims()[0], count = ceil_div(x.width(), strip_width);
  Array starts = x.zeros(count, 1).positions(kRows) * strip_width;
  return starts.broadcast({batch, count, 1}).reshape({batch * count, 1, 1});
}

// Gives a row of a matrix where it lies, so that a kernel keeps only its own result.
using RowAt = std::function<Array(Array)>;

Array substitute(Array t, const RowAt& b, int64_t width, Diagonal diagonal) {
  Array x = t.zeros(t.height(), width);
  loop(t.height(), {&x}, [&](Array j) {
    Array row = t.rows(j).transposed();
    Array rest = b(j) - sum(select(row.positions(kRows) < j, row, 0) * x, kRows);
    x = x.with_rows(j, diagonal == Diagonal::Stored ? rest / row.rows(j) : rest);
  });
  return x;
}

// With one kernel, for right-hand sides of one shape and no taller than a strip.
class BlockSolver {
 public:
  BlockSolver(Array b, int64_t strip_width) : strip_width_(strip_width) {
    if (b.width() > strip_width) starts_ = strip_starts(b, strip_width);
  }

  Array solve(Array t, Array b, Diagonal diagonal) const {
    Array x;
    if (!starts_) {
      auto row = [&](Array j) { return b.rows(j); };
      for_each_matrix({&t, &b}, {&x}, [&] { x = substitute(t, row, b.width(), diagonal); });
      return x;
    }
    Array start = *starts_, wide = b.padded(b.height(), round_up(b.width(), strip_width_));
    auto row = [&](Array j) { return wide.rows(j).columns(start, strip_width_); };
    for_each_matrix({&start, &t, &wide}, {&x},
                    [&] { x = substitute(t, row, strip_width_, diagonal); });
    return from_strips(x, b.dims()[0], b.width());
  }

 private:
  int64_t strip_width_;
  std::optional<Array> starts_;
};

// `u` is zeros in the factor's shape. Columns beyond the first square are solved for. After a
// failure the rest of the diagonal is NaN.
Array eliminate(const RowAt& a, Array u) {
  Array column = u.positions(kColumns);
  loop(u.height(), {&u}, [&](Array j) {
    Array rest = a(j) - sum(conj(u.columns(j)) * u, kRows), square = real(rest.columns(j));
    Array root = select(square > 0, sqrt(square), NAN);
    u = u.with_rows(j, select(column > j, rest / root, select(column == j, root, 0)));
  });
  return u;
}

Array cholesky_block(Array a) {
  Array u;
  auto row = [&](Array j) { return a.rows(j); };
  for_each_matrix({&a}, {&u}, [&] { u = eliminate(row, a.zeros(a.height(), a.width())); });
  return u;
}

// The factor's rows, from those of the matrix less their updates. The diagonal starts in the column
// `offset`. Each strip factors that corner again beside itself, so that none waits for another.
Array cholesky_strips(Array rows, Array offset, Array start) {
  int64_t n = rows.height();
  Array wide = rows.padded(n, round_up(rows.width(), kCholeskyStrip)), u;
  offset = offset.reshape({1, 1, 1});
  auto row = [&](Array j) {
    Array whole = wide.rows(j);
    return concatenate({whole.columns(offset, n), whole.columns(start, kCholeskyStrip)}, kColumns);
  };
  for_each_matrix({&start, &wide, &offset}, {&u}, [&] {
    Array within = start - offset;
    u = eliminate(row, wide.zeros(n, n + kCholeskyStrip))
            .columns(select((within >= 0) & (within < n), within, n), kCholeskyStrip);
  });
  return from_strips(u, rows.dims()[0], rows.width());
}

// Left-looking: each block of rows takes the updates from all those above it, in one product.
Array cholesky_blocked(Array a) {
  int64_t n = a.height();
  Array u = a.zeros(n, n);
  bool has_idle_groups =
      a.scope().launches_are_costly && a.dims()[0] * ceil_div(n, kCholeskyStrip) <= kManyGroups;
  for (const Stage& stage : stages(n)) {
    Array right = a.slice(kColumns, stage.begin, n), starts = strip_starts(right, kCholeskyStrip);
    BlockSolver solver(right, kBlock);
    stage.for_blocks({&u}, [&](Array offset) {
      Array first = offset + stage.begin, left = u.index(stage.begin);
      Array above = u.slice(kRows, 0, stage.end).slice(kColumns, stage.begin, n);
      Array rows = a.rows(first, stage.block).slice(kColumns, stage.begin, n) -
                   matmul(adjoint(above.columns(offset, stage.block)), above);
      bool is_wide = rows.width() > stage.block;
      if (is_wide && has_idle_groups) {
        u = u.with(cholesky_strips(rows, offset, starts), first, left);
        return;
      }
      Array corner = cholesky_block(rows.columns(offset, stage.block));
      if (is_wide) u = u.with(solver.solve(adjoint(corner), rows, Diagonal::Stored), first, left);
      u = u.with(corner, first, first);
    });
  }
  return u;
}

}  // namespace

Array solve_lower(Array t, Array b, Diagonal diagonal) {
  Strip strip = strip_for(b);
  BlockSolver solver(b, strip.width);
  if (b.height() <= strip.height) return solver.solve(t, b, diagonal);
  Array x = b.zeros(b.height(), b.width());
  for (const Stage& stage : stages(b.height(), strip.height)) {
    // The counter and the mask of a loop of two trips would double its launches.
    if (b.scope().launches_are_costly && stage.end - stage.begin <= 2 * stage.block) {
      for (int64_t first = stage.begin; first < stage.end; first += stage.block) {
        Array rows = t.slice(kRows, first, first + stage.block),
              rest = b.slice(kRows, first, first + stage.block);
        if (first > 0)
          rest = rest - matmul(rows.slice(kColumns, 0, first), x.slice(kRows, 0, first));
        x = x.with_rows(
            x.index(first),
            solver.solve(rows.slice(kColumns, first, first + stage.block), rest, diagonal));
      }
      continue;
    }
    stage.for_blocks({&x}, [&](Array offset) {
      Array first = offset + stage.begin;
      Array rows = t.rows(first, stage.block).slice(kColumns, 0, stage.end);
      Array known =
          matmul(select(rows.positions(kColumns) < first, rows, 0), x.slice(kRows, 0, stage.end));
      x = x.with_rows(first, solver.solve(rows.columns(first, stage.block),
                                          b.rows(first, stage.block) - known, diagonal));
    });
  }
  return x;
}

Array solve_upper(Array t, Array b, Diagonal diagonal) {
  return solve_lower(flipped(t), b.reversed(kRows), diagonal).reversed(kRows);
}

Array cholesky(Array a) {
  Array u = a.height() <= kBlock ? cholesky_block(a) : cholesky_blocked(a);
  Array last = real(trailing(u, a.height() - 1));
  return nan_unless(last == last, upper_triangle(u));
}

// One Givens rotation for each column folds the new row into the triangle.
Array cholesky_update(Array u, Array row) {
  for_each_matrix({&u, &row}, {&u}, [&] {
    loop(u.height(), {&u, &row}, [&](Array j) {
      Array own = u.rows(j), x = own.columns(j), y = row.columns(j);
      // In units of the larger, since a denormal length would have too few digits.
      Array larger = max(abs(x), abs(y)), is_needed = y != 0;
      x = x / larger;
      y = y / larger;
      Array length = sqrt(x * x + y * y);
      Array cosine = select(is_needed, x / length, 1), sine = select(is_needed, y / length, 0);
      u = u.with_rows(j, cosine * own + sine * row);
      row = select(row.positions(kColumns) > j, cosine * row - sine * own, 0);
    });
  });
  return u;
}

}  // namespace kermes::expand::linalg
