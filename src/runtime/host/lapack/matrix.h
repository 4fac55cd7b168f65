// Matrices as LAPACK has them, a column after a column, and the plain loops over them.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>

#include "runtime/host/lapack/openblas.h"
#include "runtime/host/lapack/team.h"

namespace kermes::runtime::host::lapack {

// A view, which owns nothing.
template <typename T>
struct Matrix {
  T* data = nullptr;
  int64_t rows = 0, columns = 0, stride = rows;

  T* at(int64_t row, int64_t column) const { return data + row + column * stride; }
  T& operator()(int64_t row, int64_t column) const { return *at(row, column); }
  Matrix part(int64_t row, int64_t column, int64_t height, int64_t width) const {
    return {at(row, column), height, width, stride};
  }
  Matrix strip(int64_t first, int64_t count) const { return part(0, first, rows, count); }
  int64_t diagonal() const { return std::min(rows, columns); }
};

// A matrix with memory of its own, which is not cleared.
template <typename T>
class Workspace : public Matrix<T> {
 public:
  explicit Workspace(int64_t rows, int64_t columns = 1)
      : Matrix<T>{nullptr, rows, columns},
        memory_(std::make_unique_for_overwrite<T[]>(rows * columns)) {
    this->data = memory_.get();
  }

 private:
  std::unique_ptr<T[]> memory_;
};

// The most columns that LAPACK's own blocked routines take at a time.
inline constexpr int64_t kLapacksBlock = 64;

template <typename T>
T conjugate(T x) {
  if constexpr (kIsComplex<T>) return std::conj(x);
  return x;
}

template <typename T>
T not_a_number() {
  Real<T> nan = std::numeric_limits<Real<T>>::quiet_NaN();
  if constexpr (kIsComplex<T>) return {nan, nan};
  return nan;
}

template <typename T>
bool is_finite(T x) {
  return std::isfinite(std::real(x)) && std::isfinite(std::imag(x));
}

// Whether multiplying by its reciprocal, as OpenBLAS does, is as good as dividing by it.
template <typename T>
bool has_a_reciprocal(T x) {
  constexpr Real<T> kLeast = 2 * std::numeric_limits<Real<T>>::min();
  Real<T> size = std::max(std::abs(std::real(x)), std::abs(std::imag(x)));
  return size == 0 || !(size < kLeast || size > 1 / kLeast);
}

template <typename T>
void fill(Matrix<T> x, T value) {
  for (int64_t j = 0; j < x.columns; ++j) std::fill_n(x.at(0, j), x.rows, value);
}

template <typename From, typename T>
void copy(Matrix<From> from, Matrix<T> to) {
  for (int64_t j = 0; j < from.columns; ++j) std::copy_n(from.at(0, j), from.rows, to.at(0, j));
}

template <typename T>
void copy(const Team& team, Matrix<T> from, Matrix<T> to) {
  constexpr int64_t kWorthAThread = 16 << 10;
  team.strips(from.columns, 1 + kWorthAThread / from.rows, 1, [&](int64_t first, int64_t count) {
    copy(from.strip(first, count), to.strip(first, count));
  });
}

template <typename T>
void set_identity(Matrix<T> x) {
  fill(x, T(0));
  for (int64_t i = 0; i < x.diagonal(); ++i) x(i, i) = 1;
}

template <typename T>
void clear_below_diagonal(Matrix<T> x) {
  for (int64_t j = 0; j < x.diagonal(); ++j) std::fill_n(x.at(j + 1, j), x.rows - j - 1, T(0));
}

// c = alpha a b + beta c. `form` is 'N' for `a` as it is, and 'C' for its adjoint.
template <typename T>
void multiply_add(char form, T alpha, Matrix<T> a, Matrix<T> b, T beta, Matrix<T> c) {
  call<T>(Function::gemm, form, 'N', c.rows, c.columns, b.rows, alpha, a.data, a.stride, b.data,
          b.stride, beta, c.data, c.stride);
}

// The columns in a panel. A wider one makes better products, and leaves more to one thread.
inline int64_t panel_width(int64_t size) { return size < 384 ? 32 : size < 1536 ? 64 : 128; }

}  // namespace kermes::runtime::host::lapack
