// Eigenvalues and singular values, as expand/linalg/spectral.h has them. These are the steps of
// LAPACK's own drivers, with the products of reflections shared among the team.
#pragma once

#include <bit>
#include <span>

#include "runtime/host/lapack/bidiagonal.h"
#include "runtime/host/lapack/householder.h"

namespace kermes::runtime::host::lapack {

// Divides by a power of two near the largest entry, and returns that. It is infinite if an entry is
// not finite, and LAPACK must then not get the matrix, since it may never return.
template <typename T>
Real<T> normalise(Matrix<T> a) {
  using R = Real<T>;
  using Bits = std::conditional_t<sizeof(R) == 4, int32_t, int64_t>;
  constexpr Bits kExponent = std::bit_cast<Bits>(std::numeric_limits<R>::infinity());
  std::span parts(reinterpret_cast<R*>(a.data), a.rows * a.columns * (1 + kIsComplex<T>));
  Bits largest = std::bit_cast<Bits>(std::numeric_limits<R>::min());
  for (R x : parts) largest = std::max(largest, std::bit_cast<Bits>(x) & kExponent);
  R scale = std::bit_cast<R>(largest), factor = 1 / scale;
  for (R& x : parts) x *= factor;
  return scale;
}

// Reads the lower triangle alone. Returns whether it has succeeded.
template <typename T>
bool eigh(const Team& team, Matrix<T> input, Matrix<T> vectors, Real<T>* values) {
  using R = Real<T>;
  const int64_t n = input.rows, room = std::max(n * n + 4 * n + 1, n * kLapacksBlock);
  Workspace<T> a(n, n), taus(n), work(room);
  for (int64_t j = 0; j < n; ++j) {
    std::fill_n(a.at(0, j), j, T(0));
    std::copy_n(input.at(j, j), n - j, a.at(j, j));
    a(j, j) = std::real(a(j, j));
  }
  R scale = normalise<T>(a);
  if (std::isinf(scale)) return false;

  Workspace<R> beside(n), mixed(kIsComplex<T> ? n : 0, n);
  Workspace<int32_t> integers(5 * n + 3);
  int32_t info = 0;
  call<T>(Function::sytrd, 'L', n, a.data, n, values, beside.data, taus.data, work.data, room,
          &info);
  call<R>(Function::stedc, 'I', n, values, beside.data,
          kIsComplex<T> ? mixed.data : reinterpret_cast<R*>(vectors.data), n, work.data, room,
          integers.data, integers.rows, &info);
  if (info != 0) return false;
  if (kIsComplex<T>) copy<R>(mixed, vectors);
  multiply(team, Product::Q, a.part(1, 0, n - 1, n - 1), taus.data, vectors.part(1, 0, n - 1, n));
  for (R& x : std::span(values, n)) x *= scale;
  return true;
}

// Puts a square in the corner of `u`, with the identity beyond it, as Q must get it.
template <typename From, typename T>
void embed(Matrix<From> square, Matrix<T> u) {
  set_identity(u);
  copy(square, u);
}

// Destroys `a`. With no columns in `u` and `v`, it finds the values alone.
template <typename T>
bool svd_by_bands(const Team& team, Matrix<T> a, Real<T>* values, Matrix<T> u, Matrix<T> v) {
  using R = Real<T>;
  const int64_t n = a.columns, side = v.columns;
  Bidiagonal<T> bands(team, a, values);
  Workspace<R> left(side, side), right(side, side);
  if (team.is_abandoned() || !bidiagonal_svd<R>(n, values, bands.beside.data, left, right))
    return false;
  if (side == 0) return true;
  embed<R>(left, u);
  multiply(team, Product::Q, a, bands.left_taus.data, u);
  for (int64_t j = 0; j < n; ++j) {
    for (int64_t i = 0; i < n; ++i) v(i, j) = right(j, i);
  }
  multiply<T>(team, Product::Q, bands.right_factors, bands.right_taus.data, v.part(1, 0, n - 1, n));
  return true;
}

// Of a matrix that is not wide. A tall one takes a QR first, which has more of its work in
// products.
template <typename T>
bool svd(const Team& team, Matrix<T> input, Real<T>* values, Matrix<T> u, Matrix<T> v) {
  const int64_t m = input.rows, n = input.columns;
  Workspace<T> a(m, n);
  copy<T>(input, a);
  Real<T> scale = normalise<T>(a);
  if (std::isinf(scale)) return false;
  if (2 * m < 3 * n) {
    if (!svd_by_bands<T>(team, a, values, u, v)) return false;
  } else {
    Workspace<T> taus(n), r(n, n), corner(n, v.columns);
    qr<T>(team, a, taus.data);
    copy<T>(a.part(0, 0, n, n), r);
    clear_below_diagonal<T>(r);
    if (!svd_by_bands<T>(team, r, values, corner, v)) return false;
    embed<T>(corner, u);
    if (u.columns > 0) multiply<T>(team, Product::Q, a, taus.data, u);
  }
  for (Real<T>& x : std::span(values, n)) x = std::abs(x) * scale;  // A zero may have a sign.
  return true;
}

}  // namespace kermes::runtime::host::lapack
