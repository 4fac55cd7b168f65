#include "expand/linalg/triangular.h"

#include <cmath>

#include "expand/linalg/matrix.h"
#include "support/arithmetic.h"

namespace kermes::expand::linalg {
namespace {

Array substitute(Array t, Array b, Diagonal diagonal) {
  Array x;
  for_each_matrix({&t, &b}, {&x}, [&] {
    x = b.zeros(b.height(), b.width());
    loop(b.height(), {&x}, [&](Array j) {
      Array row = t.rows(j).transposed();
      Array rest = b.rows(j) - sum(select(row.positions(kRows) < j, row, 0) * x, kRows);
      x = x.with_rows(j, diagonal == Diagonal::Stored ? rest / row.rows(j) : rest);
    });
  });
  return x;
}

// Columns of `b` are independent, so each strip of them has a workgroup to itself.
Array solve_block(Array t, Array b, Diagonal diagonal) {
  if (b.width() <= kBlock) return substitute(t, b, diagonal);
  int64_t batch = b.dims()[0], n = b.height(), strips = ceil_div(b.width(), kBlock);
  Array copies = t.reshape({batch, 1, n, n}).broadcast({batch, strips, n, n});
  Array x = b.padded(n, strips * kBlock).reshape({batch, n, strips, kBlock}).permuted({0, 2, 1, 3});
  x = substitute(copies.reshape({batch * strips, n, n}), x.reshape({batch * strips, n, kBlock}),
                 diagonal);
  x = x.reshape({batch, strips, n, kBlock}).permuted({0, 2, 1, 3});
  return x.reshape({batch, n, strips * kBlock}).slice(kColumns, 0, b.width());
}

// After a failure the rest of the diagonal is NaN.
Array cholesky_block(Array a) {
  Array u;
  for_each_matrix({&a}, {&u}, [&] {
    Array column = a.positions(kColumns);
    u = a.zeros(a.height(), a.width());
    loop(a.height(), {&u}, [&](Array j) {
      Array rest = a.rows(j) - sum(conj(u.columns(j)) * u, kRows), square = real(rest.columns(j));
      Array root = select(square > 0, sqrt(square), NAN);
      u = u.with_rows(j, select(column > j, rest / root, select(column == j, root, 0)));
    });
  });
  return u;
}

// Left-looking: each block of rows takes the updates from all those above it, in one product.
Array cholesky_blocked(Array a) {
  int64_t n = a.height();
  Array u = a.zeros(n, n);
  for (const Stage& stage : stages(n)) {
    stage.for_blocks({&u}, [&](Array offset) {
      Array first = offset + stage.begin;
      Array above = u.slice(kRows, 0, stage.end).slice(kColumns, stage.begin, n);
      Array rows = a.rows(first, stage.block).slice(kColumns, stage.begin, n) -
                   matmul(adjoint(above.columns(offset, stage.block)), above);
      Array corner = cholesky_block(rows.columns(offset, stage.block));
      if (rows.width() > stage.block) {
        u = u.with(solve_block(adjoint(corner), rows, Diagonal::Stored), first,
                   u.index(stage.begin));
      }
      u = u.with(corner, first, first);
    });
  }
  return u;
}

}  // namespace

Array solve_lower(Array t, Array b, Diagonal diagonal) {
  if (b.height() <= kBlock) return solve_block(t, b, diagonal);
  Array x = b.zeros(b.height(), b.width());
  for (const Stage& stage : stages(b.height())) {
    stage.for_blocks({&x}, [&](Array offset) {
      Array first = offset + stage.begin;
      Array rows = t.rows(first, stage.block).slice(kColumns, 0, stage.end);
      Array known =
          matmul(select(rows.positions(kColumns) < first, rows, 0), x.slice(kRows, 0, stage.end));
      x = x.with_rows(first, solve_block(rows.columns(first, stage.block),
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
