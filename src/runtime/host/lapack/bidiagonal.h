// The reduction of a matrix that is not wide to two bands, and their singular values.
#pragma once

#include <span>
#include <utility>

#include "runtime/host/lapack/matrix.h"
#include "support/arithmetic.h"

namespace kermes::runtime::host::lapack {

// q^H a p is upper bidiagonal and real. The vectors of q take the place of `a`.
//
// LAPACK's own routine would keep to one thread, and loses digits on a matrix of low rank.
template <typename T>
class Bidiagonal {
 public:
  Bidiagonal(const Team& team, Matrix<T> a, Real<T>* diagonal)
      : beside(a.columns),
        left_taus(a.columns),
        right_taus(a.columns),
        right_factors(a.columns - 1, a.columns - 1),
        team_(team),
        a_(a),
        diagonal_(diagonal),
        l_(a.rows, 2 * kBlock),
        r_(a.columns, 2 * kBlock),
        partials_(a.rows, team.size()) {
    Real<T> largest = 0;
    for (int64_t k = 0; k < a.columns && !team.is_abandoned(); ++k) {
      reflect_column(k);
      if (k + 1 == a.columns) break;
      reflect_row(k);
      // Until an update, each step rounds as the largest since the last one did.
      Real<T> size = std::abs(diagonal[k]) + std::abs(beside(k, 0));
      largest = std::max(largest, size);
      if (owed_ < l_.columns && size >= largest / kSteepFall) continue;
      update(k + 1);
      largest = 0;
    }
  }

  Workspace<Real<T>> beside;
  Workspace<T> left_taus, right_taus;
  Workspace<T> right_factors;  // Of p, without its first row and column.

 private:
  static constexpr int64_t kBlock = 16, kPart = 128, kSteepFall = 16;
  static constexpr int64_t kWorthAThread = 16 << 10;  // In elements.

  // y = alpha a x + beta y, or the same with the adjoint.
  static void times(char form, T alpha, Matrix<T> a, const T* x, T beta, T* y) {
    call<T>(Function::gemv, form == 'C' && !kIsComplex<T> ? 'T' : form, a.rows, a.columns, alpha,
            a.data, a.stride, x, 1, beta, y, 1);
  }

  // Turns x into the vector of the reflection that clears all but its first entry, and returns
  // that.
  static Real<T> make_reflection(int64_t length, T* x, T* tau) {
    call<T>(Function::larfg, length, x, x + 1, 1, tau);
    return std::real(std::exchange(*x, T(1)));
  }

  // What is owed to the rows, or to the columns, from `first` on.
  Matrix<T> owed(Matrix<T> x, int64_t first) const {
    return x.part(first, 0, x.rows - first, owed_);
  }

  // x -= own conj(the first row of other).
  void settle_line(Matrix<T> own, Matrix<T> other, T* x) {
    for (int64_t i = 0; i < owed_; ++i) weights_[i] = conjugate(other(0, i));
    times('N', -1, own, weights_, 1, x);
  }

  // x = tau (x - own other^H vector).
  void settle_product(Matrix<T> own, Matrix<T> other, const T* vector, T tau, T* x) {
    times('C', 1, other, vector, 0, weights_);
    times('N', -1, own, weights_, 1, x);
    for (T& entry : std::span(x, own.rows)) entry *= tau;
  }

  void reflect_column(int64_t k) {
    const int64_t height = a_.rows - k, width = a_.columns - k - 1;
    T *v = a_.at(k, k), *y = r_.at(k + 1, owed_);
    settle_line(owed(l_, k), owed(r_, k), v);
    diagonal_[k] = make_reflection(height, v, left_taus.at(k, 0));
    team_.strips(width, kWorthAThread / height, 1, [&](int64_t first, int64_t count) {
      const int64_t part = round_up(std::max<int64_t>(kPart, 8 * std::sqrt(height)), kPart / 2);
      for (int64_t i = 0; i < height; i += part) {
        times('C', 1, a_.part(k + i, k + 1 + first, std::min(part, height - i), count), v + i,
              T(i > 0), y + first);
      }
    });
    settle_product(owed(r_, k + 1), owed(l_, k), v, left_taus(k, 0), y);
    std::copy_n(v, height, l_.at(k, owed_++));
  }

  void reflect_row(int64_t k) {
    const int64_t height = a_.rows - k - 1, width = a_.columns - k - 1;
    T *u = right_factors.at(k, k), *x = l_.at(k + 1, owed_);
    for (int64_t j = 0; j < width; ++j) u[j] = conjugate(a_(k, k + 1 + j));
    settle_line(owed(r_, k + 1), owed(l_, k), u);
    beside(k, 0) = make_reflection(width, u, right_taus.at(k, 0));
    // Each thread takes the columns that it has just read.
    const int64_t strip = team_.strip_width(width, kWorthAThread / height, 1);
    team_.each(ceil_div(width, strip), [&](int64_t i) {
      times('N', 1, a_.part(k + 1, k + 1 + i * strip, height, std::min(strip, width - i * strip)),
            u + i * strip, 0, i == 0 ? x : partials_.at(0, i));
    });
    for (int64_t i = 1; i * strip < width; ++i)
      std::transform(x, x + height, partials_.at(0, i), x, std::plus());
    settle_product(owed(l_, k + 1), owed(r_, k + 1), u, right_taus(k, 0), x);
    std::copy_n(u, width, r_.at(k + 1, owed_++));
  }

  void update(int64_t k) {
    const int64_t height = a_.rows - k;
    team_.strips(a_.columns - k, kWorthAThread / height, 1, [&](int64_t first, int64_t count) {
      call<T>(Function::gemm, 'N', 'C', height, count, owed_, T(-1), l_.at(k, 0), l_.stride,
              r_.at(k + first, 0), r_.stride, T(1), a_.at(k, k + first), a_.stride);
    });
    owed_ = 0;
  }

  const Team& team_;
  Matrix<T> a_;
  Real<T>* diagonal_;
  // Between updates the matrix is a - l r^H, by the first `owed_` columns of each.
  Workspace<T> l_, r_;
  int64_t owed_ = 0;
  Workspace<T> partials_;
  T weights_[2 * kBlock];
};

// Of an upper bidiagonal matrix, which it destroys: u diag(values) vt, or the values alone.
template <typename R>
bool bidiagonal_svd(int64_t n, R* values, R* beside, Matrix<R> u, Matrix<R> vt) {
  // In f64, the iteration that LAPACK leaves blocks of up to 25 rows to drops entries of 50
  // roundings. Dividing further is more exact.
  constexpr int64_t kSmallestBlock = 3;
  const bool divides_further = sizeof(R) == 8 && u.columns > 0 && n > kSmallestBlock;
  Workspace<R> work(3 * u.columns * u.columns + 4 * n);
  Workspace<int32_t> integers(8 * n);
  int32_t info = 0;
  R largest = 0;
  for (int64_t i = 0; i < n; ++i)
    largest = std::max({largest, std::abs(values[i]), i > 0 ? std::abs(beside[i - 1]) : 0});
  if (!divides_further || largest == 0) {
    call<R>(Function::bdsdc, 'U', u.columns > 0 ? 'I' : 'N', n, values, beside, u.data, n, vt.data,
            n, work.data, integers.data, work.data, integers.data, &info);
    return info == 0;
  }
  // No block may be all zeros.
  const R least = largest * std::numeric_limits<R>::epsilon() / 4;
  for (R& x : std::span(values, n)) x = std::copysign(std::max(std::abs(x), least), x);
  set_identity(u);
  set_identity(vt);
  call<R>(Function::lasd0, n, 0, values, beside, u.data, n, vt.data, n, kSmallestBlock,
          integers.data, work.data, &info);
  for (int64_t i = 0; i < n; ++i) {
    int64_t next = std::max_element(values + i, values + n) - values;
    std::swap(values[i], values[next]);
    std::swap_ranges(u.at(0, i), u.at(n, i), u.at(0, next));
    for (int64_t j = 0; j < n; ++j) std::swap(vt(i, j), vt(next, j));
  }
  return info == 0;
}

}  // namespace kermes::runtime::host::lapack
