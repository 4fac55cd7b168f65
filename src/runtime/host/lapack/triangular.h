// Triangular systems, and the Cholesky and LU factorisations, as expand/linalg/ defines them.
#pragma once

#include <numeric>

#include "runtime/host/lapack/matrix.h"

namespace kermes::runtime::host::lapack {

template <typename T>
struct Triangle {
  Matrix<T> stored;
  bool is_lower = false, is_unit = false;
  bool is_by_rows = false;  // What is stored is its transpose.

  T operator()(int64_t row, int64_t column) const {
    return is_by_rows ? stored(column, row) : stored(row, column);
  }
};

// Slow, but it divides, and an infinity reaches only the later rows. A column's entries are `step`
// apart. If `mends`, it keeps those of `x` that come before the first that is not finite.
template <typename T>
void substitute(const Triangle<T>& t, const T* b, T* x, int64_t step, bool mends) {
  const int64_t n = t.stored.rows;
  bool has_failed = false;
  for (int64_t done = 0; done < n; ++done) {
    int64_t i = t.is_lower ? done : n - 1 - done, first = t.is_lower ? 0 : i + 1;
    mends = mends && is_finite(x[i * step]);
    if (mends) continue;
    T rest = has_failed ? not_a_number<T>() : b[i * step];
    for (int64_t j = first; j < first + done && !has_failed; ++j) rest -= t(i, j) * x[j * step];
    x[i * step] = t.is_unit ? rest : rest / t(i, i);
    has_failed = std::isnan(std::abs(x[i * step]));  // Every later row has a term in this one.
  }
}

// The x for which t x = b. With `by_rows`, both are stored as their transposes.
template <typename T>
void solve(const Team& team, const Triangle<T>& t, Matrix<T> b, Matrix<T> x, bool by_rows) {
  constexpr int64_t kLeastSides = 32;  // Each strip packs the whole triangle.
  const int64_t n = t.stored.rows, sides = by_rows ? b.rows : b.columns;
  const char half = t.is_lower != t.is_by_rows ? 'L' : 'U', diagonal = t.is_unit ? 'U' : 'N';
  bool is_safe = true;
  for (int64_t i = 0; i < n && !t.is_unit; ++i) is_safe &= has_a_reciprocal(t(i, i));
  team.strips(sides, kLeastSides, 1, [&](int64_t first, int64_t count) {
    auto of = [&](Matrix<T> y) {
      return by_rows ? y.part(first, 0, count, n) : y.strip(first, count);
    };
    Matrix<T> own = of(x);
    copy(of(b), own);
    if (is_safe && sides == 1) {
      call<T>(Function::trsv, half, t.is_by_rows ? 'T' : 'N', diagonal, n, t.stored.data, n,
              own.data, 1);
    } else if (is_safe) {
      call<T>(Function::trsm, by_rows ? 'R' : 'L', half, t.is_by_rows != by_rows ? 'T' : 'N',
              diagonal, own.rows, own.columns, T(1), t.stored.data, n, own.data, own.stride);
    }
    // OpenBLAS's vectors spread an infinity to earlier rows. It always shows in the last row too.
    const int64_t step = by_rows ? own.stride : 1, last = t.is_lower ? n - 1 : 0;
    for (int64_t j = 0; j < count; ++j) {
      int64_t start = by_rows ? j : j * own.stride;
      if (!is_safe || !is_finite(own.data[start + last * step]))
        substitute(t, of(b).data + start, own.data + start, step, /*mends=*/is_safe);
    }
  });
}

// Here a panel is some rows.
template <typename T>
void cholesky(const Team& team, Matrix<T> a, Matrix<T> u) {
  const int64_t n = a.rows;
  bool has_failed = false;
  auto factor = [&](int64_t k, int64_t width) {
    int32_t info = 0;
    call<T>(Function::potrf, 'U', width, u.at(k, k), n, &info);
    has_failed |= info != 0;
    if (k + width == n) return;
    call<T>(Function::trsm, 'L', 'U', 'C', 'N', width, n - k - width, T(1), u.at(k, k), n,
            u.at(k, k + width), n);
  };
  auto update = [&](int64_t k, int64_t width, int64_t first, int64_t count) {
    Matrix<T> right = u.part(k, first, width, n - first);
    multiply_add<T>('C', -1, right.strip(0, count), right, 1,
                    u.part(first, first, count, n - first));
  };
  copy(team, a, u);
  team.by_panels(n, n, team.size() == 1 ? n : panel_width(n), factor, update);
  for (int64_t i = 0; i < n; ++i) has_failed |= std::isnan(std::real(u(i, i)));
  if (has_failed) return fill(u, not_a_number<T>());
  clear_below_diagonal(u);
}

// `by` factors each panel. The pivots count from 1.
template <typename T>
void eliminate(const Team& team, Function by, Matrix<T> a, int32_t* pivots) {
  const int64_t m = a.rows, steps = a.diagonal();
  const int64_t block = team.size() == 1 ? steps : panel_width(steps);
  auto swap = [&](int64_t first, int64_t count, int64_t begin, int64_t end) {
    call<T>(Function::laswp, count, a.at(0, first), m, begin + 1, end, pivots, 1);
  };
  auto factor = [&](int64_t k, int64_t width) {
    int32_t info = 0;  // A zero pivot is no failure.
    call<T>(by, m - k, width, a.at(k, k), m, pivots + k, &info);
    for (int64_t i = k; i < k + width; ++i) pivots[i] = std::clamp(pivots[i] + k, i + 1, m);
  };
  auto update = [&](int64_t k, int64_t width, int64_t first, int64_t count) {
    swap(first, count, k, k + width);
    call<T>(Function::trsm, 'L', 'L', 'N', 'U', width, count, T(1), a.at(k, k), m, a.at(k, first),
            m);
    Matrix<T> below = a.part(k + width, 0, m - k - width, a.columns);
    multiply_add<T>('N', -1, below.strip(k, width), a.part(k, first, width, count), 1,
                    below.strip(first, count));
  };
  team.by_panels(steps, a.columns, block, factor, update);
  team.each((steps - 1) / block,
            [&](int64_t i) { swap(i * block, block, (i + 1) * block, steps); });
}

template <typename T>
void lu(const Team& team, Matrix<T> a, Matrix<T> factors, int32_t* pivots, int32_t* permutation) {
  const int64_t steps = a.diagonal();
  // OpenBLAS's own panel is the faster, and the reference one can divide.
  for (Function by : {Function::getrf, Function::getrf2}) {
    std::iota(pivots, pivots + steps, 1);
    copy(team, a, factors);
    eliminate(team, by, factors, pivots);
    bool is_safe = true;
    for (int64_t i = 0; i < steps; ++i) {
      // OpenBLAS leaves a column as it is if its pivot is denormal, even with zero on the diagonal.
      T* column = factors.at(i, i);
      is_safe &= has_a_reciprocal(*column) &&
                 (*column != T(0) || std::count(column, column + a.rows - i, T(0)) == a.rows - i);
    }
    if (is_safe) break;
  }
  std::iota(permutation, permutation + a.rows, 0);
  for (int64_t i = 0; i < steps; ++i) std::swap(permutation[i], permutation[--pivots[i]]);
}

}  // namespace kermes::runtime::host::lapack
