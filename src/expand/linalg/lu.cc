#include "expand/linalg/lu.h"

#include <algorithm>

#include "expand/linalg/matrix.h"
#include "expand/linalg/triangular.h"

namespace kermes::expand::linalg {
namespace {

// The panel's diagonal starts in row `first`, and the rows above that are left alone. This is
// Crout's order: a step makes one row of U and one column of L. No row moves until the end.
Lu factor_panel(Array a, Array first) {
  Array pivots, permutation;
  for_each_matrix({&a}, {&a, &pivots, &permutation}, [&] {
    int64_t steps = std::min(a.height(), a.width());
    Array row = a.positions(kRows), column = a.positions(kColumns), columns = a.transposed();
    Array u = a.zeros(steps, a.width()), l = a.zeros(steps, a.height());  // l is transposed.
    pivots = a.zeros(steps, 1, kIndex);
    permutation = row;
    loop(steps, {&u, &l, &pivots, &permutation}, [&](Array j) {
      Array x = columns.rows(j) - sum(u.columns(j) * l, kRows);
      Array own = first + j, sizes = magnitude(x).transposed().take(kRows, permutation);
      Array best = argmax(select(row >= own, sizes, -1));
      pivots = pivots.with_rows(j, best);
      permutation = swap_rows(permutation, own, best);
      Array source = permutation.rows(own), pivot = x.columns(source);
      Array rest = a.rows(source) - sum(l.columns(source) * u, kRows);
      u = u.with_rows(j, select(column == j, pivot, rest));
      l = l.with_rows(j, x / select(pivot != 0, pivot, 1));
    });
    Array lower = l.transposed().take(kRows, permutation).padded(a.height(), a.width());
    a = select(row < first, a, select(row - first > column, lower, u.take(kRows, row - first)));
  });
  return {a, pivots, permutation};
}

// Eliminates as many leading columns as the stage has.
Lu factor_stage(Array a, const Stage& stage) {
  Array pivots = a.zeros(stage.end - stage.begin, 1, kIndex), permutation = row_numbers(a);
  stage.for_blocks({&a, &pivots, &permutation}, [&](Array first) {
    Lu panel = factor_panel(a.columns(first, stage.block), first);
    pivots = pivots.with_rows(first, panel.pivots);
    permutation = permutation.take(kRows, panel.permutation);
    a = a.take(kRows, panel.permutation).with_columns(first, panel.factors);
    if (a.width() == stage.block) return;

    Array is_below = a.positions(kRows) >= first + stage.block;
    Array is_right = a.positions(kColumns) >= first + stage.block;
    Array rows = a.rows(first, stage.block);
    Array u = solve_lower(panel.factors.rows(first, stage.block), rows, Diagonal::Unit);
    u = select(is_right, u, rows);
    a = select(is_below & is_right, a - matmul(panel.factors, u), a).with_rows(first, u);
  });
  return {a, pivots, permutation};
}

}  // namespace

Lu lu(Array a) {
  if (a.width() <= kBlock) return factor_panel(a, a.index(0));
  int64_t m = a.height(), steps = std::min(m, a.width());
  Array pivots = a.zeros(steps, 1, kIndex), permutation = row_numbers(a);
  for (const Stage& stage : stages(steps)) {
    Lu part = factor_stage(trailing(a, stage.begin), stage);
    Array first = a.index(stage.begin);
    auto reorder = [&](Array x) {
      return x.with_rows(first, x.take(kRows, part.permutation + first));
    };
    a = reorder(a).with(part.factors, first, first);
    pivots = pivots.with_rows(first, part.pivots + first);
    permutation = reorder(permutation);
  }
  return {a, pivots, permutation};
}

Array pivots_to_permutation(Array pivots, int64_t size) {
  Array permutation = row_numbers(pivots.zeros(size, 1));
  for_each_matrix({&pivots, &permutation}, {&permutation}, [&] {
    loop(pivots.height(), {&permutation},
         [&](Array j) { permutation = swap_rows(permutation, j, pivots.rows(j)); });
  });
  return permutation;
}

// A row is three coefficients, from the column that is next to go, and then its right-hand sides.
Array solve_tridiagonal(Array bands, Array b, Array least_pivot) {
  int64_t n = b.height(), width = 3 + b.width();
  Array is_outside = bands.positions(kRows) + bands.positions(kColumns) > n;
  Array system = concatenate({select(~is_outside, bands, 0), b}, kColumns), x;
  for_each_matrix({&system, &least_pivot}, {&x}, [&] {
    auto entry = [](Array row, int64_t i) { return row.slice(kColumns, i, i + 1); };
    auto sides = [&](Array row) { return row.slice(kColumns, 3, width); };
    auto shifted = [&](Array row) {
      return concatenate({row.slice(kColumns, 1, 3), row.zeros(1, 1), sides(row)}, kColumns);
    };
    auto pivot_of = [&](Array row) {
      return select(magnitude(entry(row, 0)) < least_pivot, least_pivot, entry(row, 0));
    };
    Array u = system.zeros(n, width), pending = shifted(system.slice(kRows, 0, 1));
    loop(n - 1, {&u, &pending}, [&](Array i) {
      Array next = system.rows(i + 1);
      Array swaps = magnitude(entry(next, 0)) > magnitude(entry(pending, 0));
      Array upper = select(swaps, next, pending), lower = select(swaps, pending, next);
      u = u.with_rows(i, upper);
      pending = shifted(lower - entry(lower, 0) / pivot_of(upper) * upper);
    });
    u = u.with_rows(u.index(n - 1), pending);

    x = u.zeros(n + 2, width - 3);
    loop(n, {&x}, [&](Array step) {
      Array i = (n - 1) - step, row = u.rows(i);
      Array known = entry(row, 1) * x.rows(i + 1) + entry(row, 2) * x.rows(i + 2);
      x = x.with_rows(i, (sides(row) - known) / pivot_of(row));
    });
    x = x.slice(kRows, 0, n);
  });
  return x;
}

}  // namespace kermes::expand::linalg
