#include "expand/linalg/householder.h"

#include <algorithm>
#include <cmath>

#include "expand/linalg/matrix.h"
#include "expand/linalg/triangular.h"
#include "support/arithmetic.h"

namespace kermes::expand::linalg {
namespace {

// The rows in one part of a tall product: enough that adding up the parts costs little.
constexpr int64_t kPart = 512;

// The vectors that `stored` holds, of which the first has its one in row `first`.
Array vectors_in(Array stored, Array first) {
  Array row = stored.positions(kRows), own = stored.positions(kColumns) + first;
  return select(row > own, stored, select(row == own, stored.like(1), 0));
}

Array reflect(Array v, Array tau, Array x) { return x - v * (tau * sum(conj(v) * x, kRows)); }

// Reflects column j, and those to its right likewise. Returns the vector.
Array eliminate(Array& a, Array& taus, Array j, Array own) {
  Array row = a.positions(kRows), column = a.positions(kColumns);
  auto [v, tau, stored] = reflection(a.columns(j), own);
  taus = taus.with_rows(j, tau);
  a = select((column > j) & (row >= own), reflect(v, conj(tau), select(row >= own, a, 0)),
             select(column == j, stored, a));
  return v;
}

// The panel's diagonal starts in row `first`, and the rows above that are left alone. Reflection j
// subtracts its vector times row j of y from the panel, but each column is updated only when it is
// the next to be reflected.
Reflected factor_panel(Array a, Array first) {
  Array taus;
  for_each_matrix({&a}, {&a, &taus}, [&] {
    Array columns = a.transposed();  // Each gives way to its vector.
    Array stored = a.zeros(a.width(), a.height()), y = a.zeros(a.width(), a.width());
    taus = a.zeros(a.width(), 1);
    loop(a.width(), {&columns, &stored, &y, &taus}, [&](Array j) {
      Array is_vector = y.positions(kRows) < j;
      Array x = columns.rows(j) - sum(select(is_vector, y.columns(j) * columns, 0), kRows);
      Reflection h = reflection(x.transposed(), first + j);
      stored = stored.with_rows(j, h.stored.transposed());
      taus = taus.with_rows(j, h.tau);
      columns = columns.with_rows(j, h.v.transposed());
      Array products = sum(columns * adjoint(h.v), kColumns);
      Array owed = sum(select(is_vector, products, 0) * y, kRows);
      y = y.with_rows(j, conj(h.tau) * (products.transposed() - owed));
    });
    a = stored.transposed();
  });
  return {a, taus.slice(kRows, 0, std::min(a.height(), a.width()))};
}

// v^H c, summed in parts. One long sum of equal terms, such as a matrix of low rank gives, rounds
// the same way every time.
Array inner_products(Array v, Array c, int64_t parts) {
  if (parts == 1) return matmul(adjoint(v), c);
  int64_t batch = v.dims()[0], length = ceil_div(v.height(), parts);
  auto cut = [&](Array x) {
    return x.padded(parts * length, x.width()).reshape({batch * parts, length, x.width()});
  };
  Array partial = matmul(adjoint(cut(v)), cut(c)).reshape({batch, parts, v.width() * c.width()});
  return sum(partial, kRows).reshape({batch, v.width(), c.width()});
}

// A block of reflections takes v y from c, where each row of y depends on those applied before
// it through the vectors' inner products: a small triangular system.
Array reflect_block(Product by, Array v, Array taus, Array c) {
  auto solve = by == Product::Q ? solve_upper : solve_lower;
  if (by == Product::AdjointOfQ) taus = conj(taus);
  // The block is only as unitary as v^H v is exact, which is cheap to make so. v^H c is half of the
  // work, and its parts are free only if it is tall.
  int64_t m = v.height();
  bool is_tall = m > 2 * std::max(kPart, c.width());
  Array own = inner_products(v, v, m <= kBlock ? 1 : std::llround(std::sqrt(m)));
  Array others = inner_products(v, c, is_tall ? ceil_div(m, kPart) : 1);
  Array y = solve(taus * own, taus * others, Diagonal::Unit);
  return c - matmul(v, y);
}

}  // namespace

// All is done in units of the largest entry, since a denormal length would have too few digits.
Reflection reflection(Array column, Array own) {
  Array row = column.positions(kRows), x = select(row >= own, column, 0), scale = scale_of(x);
  Array below = select(row > own, magnitude(column), 0).reduce(ir::Opcode::Max);
  x = x * (1 / scale);
  Array alpha = sum(select(row == own, x, 0), kRows), length = sqrt(sum(squared(x), kRows));
  Array is_needed = (below != 0) | (imag(alpha) != 0);
  Array beta = select(real(alpha) < 0, length, -length);
  Array v = vectors_in(x * select(is_needed, 1 / (alpha - beta), 0), own);
  return {v, select(is_needed, (beta - alpha) / beta, 0),
          select(is_needed & (row >= own), select(row > own, v, beta * scale), column)};
}

Reflected qr(Array a) {
  if (a.width() <= kBlock) return factor_panel(a, a.index(0));
  Array taus = a.zeros(std::min(a.height(), a.width()), 1);
  for (const Stage& stage : stages(taus.height())) {
    Array rest = trailing(a, stage.begin);
    stage.for_blocks({&rest, &taus}, [&](Array first) {
      Reflected panel = factor_panel(rest.columns(first, stage.block), first);
      taus = taus.with_rows(first + stage.begin, panel.taus);
      Array reflected =
          reflect_block(Product::AdjointOfQ, vectors_in(panel.factors, first), panel.taus, rest);
      rest = select(rest.positions(kColumns) >= first, reflected, rest)
                 .with_columns(first, panel.factors);
    });
    a = a.with(rest, a.index(stage.begin), a.index(stage.begin));
  }
  return {a, taus};
}

std::pair<Reflected, Array> pivoted_qr(Array a) {
  Array taus, order;
  for_each_matrix({&a}, {&a, &taus, &order}, [&] {
    taus = a.zeros(std::min(a.height(), a.width()), 1);
    order = a.transposed().positions(kRows);
    loop(taus.height(), {&a, &taus, &order}, [&](Array j) {
      Array lengths = norm(select(a.positions(kRows) >= j, a, 0), kRows).transposed();
      Array best = argmax(select(order.positions(kRows) >= j, lengths, -1));
      order = swap_rows(order, j, best);
      Array longest = a.columns(best), displaced = a.columns(j);
      a = a.with_columns(best, displaced).with_columns(j, longest);
      eliminate(a, taus, j, j);
    });
  });
  return {{a, taus}, order};
}

Reflected hessenberg(Array a) {
  Array taus = a.zeros(a.height() - 1, 1);
  for_each_matrix({&a, &taus}, {&a, &taus}, [&] {
    loop(taus.height(), {&a, &taus}, [&](Array j) {
      Array v = eliminate(a, taus, j, j + 1);
      a = a - taus.rows(j) * sum(a * v.transposed(), kColumns) * adjoint(v);
    });
  });
  return {a, taus};
}

Array multiply(Product by, const Reflected& qr, Array c) {
  Array factors = qr.factors, taus = qr.taus;
  bool is_backward = by == Product::Q;
  if (c.height() <= kBlock / 2 && c.width() <= kBlock) {
    for_each_matrix({&factors, &taus, &c}, {&c}, [&] {
      loop(taus.height(), {&c}, [&](Array step) {
        Array j = is_backward ? (taus.height() - 1) - step : step, tau = taus.rows(j);
        c = reflect(vectors_in(factors.columns(j), j), is_backward ? tau : conj(tau), c);
      });
    });
    return c;
  }
  std::vector<Stage> all = stages(taus.height());
  if (is_backward) std::ranges::reverse(all);
  for (const Stage& stage : all) {
    Array rest = c.slice(kRows, stage.begin, c.height());
    stage.for_blocks({&rest}, [&](Array offset) {
      Array first = is_backward ? (stage.end - stage.begin - stage.block) - offset : offset;
      Array v = vectors_in(trailing(factors, stage.begin).columns(first, stage.block), first);
      rest = reflect_block(by, v, taus.rows(first + stage.begin, stage.block), rest);
    });
    c = c.with_rows(c.index(stage.begin), rest);
  }
  return c;
}

}  // namespace kermes::expand::linalg
