#include "expand/linalg/spectral.h"

#include <cmath>

#include "expand/linalg/divide.h"
#include "expand/linalg/householder.h"
#include "expand/linalg/jacobi.h"
#include "expand/linalg/matrix.h"

namespace kermes::expand::linalg {
namespace {

// Jacobi's method is one kernel, and quick to compile, but does several times the arithmetic.
bool suits_jacobi(Array a) { return a.width() <= 32; }

Eigh eigh_by_rotations(Array a) {
  Array w, converged = diagonalise(a, w);
  Array values = real(diagonal(a)), order = argsort(values);
  return {nan_unless(converged, adjoint(w.take(kRows, order))),
          nan_unless(converged, values.take(kRows, order))};
}

Eigh eigh_by_dividing(Array a) {
  auto [bands, q] = tridiagonalise(a);
  auto [vectors, values] = tridiagonal_eigh(bands);
  return {multiply(Product::Q, q, vectors.convert(a.element())), values};
}

// Some unitary w makes the rows of w r orthogonal. Their lengths are the singular values, and their
// directions the right vectors. Without `keeps_w` there are only the values.
Svd svd_by_rotations(Array r, bool keeps_w) {
  int64_t n = r.width();
  Array x = keeps_w ? concatenate({r, identity_like(r)}, kColumns) : r;
  Array converged = orthogonalise(x);
  Array lengths = norm(x.slice(kColumns, 0, n), kColumns), order = argsort(-lengths);
  Array values = nan_unless(converged, lengths.take(kRows, order));
  if (!keeps_w) return {values};
  x = x.take(kRows, order);
  // A QR normalises the rows, and finds directions for those that have no length.
  Reflected directions = qr(adjoint(x.slice(kColumns, 0, n)));
  Array one = identity_like(r), signs = select(real(diagonal(directions.factors)) < 0, -one, one);
  return {values, nan_unless(converged, adjoint(x.slice(kColumns, n, 2 * n))),
          nan_unless(converged, multiply(Product::Q, directions, signs))};
}

Svd svd_by_dividing(Array a) {
  auto [bands, q, p] = bidiagonalise(a);
  auto [values, u, v] = bidiagonal_svd(bands);
  return {values, multiply(Product::Q, q, u.convert(a.element())),
          multiply(Product::Q, p, v.convert(a.element()))};
}

// A QR comes first, to make the matrix square, or to help the rotations converge.
Svd decompose(Array a, std::optional<int64_t> columns) {
  int64_t n = a.width();
  Array scale = scale_of(a), square = a / scale, is_finite = scale < INFINITY;
  std::optional<Reflected> factored;
  if (a.height() > n || suits_jacobi(a)) {
    factored = qr(square);
    square = upper_triangle(factored->factors.slice(kRows, 0, n));
  }
  auto [values, u, v] =
      suits_jacobi(a) ? svd_by_rotations(square, columns.has_value()) : svd_by_dividing(square);
  values = nan_unless(is_finite, values * scale);
  if (!columns) return {values};
  if (factored) {
    u = u.padded(a.height(), *columns);
    u = multiply(Product::Q, *factored, select(u.positions(kColumns) < n, u, identity_like(u)));
  }
  return {values, nan_unless(is_finite, u), nan_unless(is_finite, v)};
}

}  // namespace

Eigh eigh(Array a) {
  Array row = a.positions(kRows), column = a.positions(kColumns);
  a = select(row > column, a, select(row == column, real(a), adjoint(a)));
  Array scale = scale_of(a), is_finite = scale < INFINITY;
  auto [vectors, values] = (suits_jacobi(a) ? eigh_by_rotations : eigh_by_dividing)(a / scale);
  return {nan_unless(is_finite, vectors), nan_unless(is_finite, values * scale)};
}

Svd svd(Array a, int64_t columns) { return decompose(a, columns); }
Array singular_values(Array a) { return decompose(a, std::nullopt).values; }

}  // namespace kermes::expand::linalg
