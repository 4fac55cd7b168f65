// Factorisations by reflections, and products with them, as expand/linalg/householder.h has them.
#pragma once

#include <optional>
#include <vector>

#include "runtime/host/lapack/matrix.h"
#include "support/arithmetic.h"

namespace kermes::runtime::host::lapack {

// a^H b, summed in parts. One long sum of equal terms, such as a matrix of low rank gives, rounds
// the same way every time.
template <typename T>
void inner_products(Matrix<T> a, Matrix<T> b, Matrix<T> to, int64_t part) {
  for (int64_t i = 0; i < a.rows; i += part) {
    multiply_add('C', T(1), a.part(i, 0, std::min(part, a.rows - i), a.columns),
                 b.part(i, 0, std::min(part, a.rows - i), b.columns), T(i > 0), to);
  }
}

// A block of reflections, which is I - v t v^H.
template <typename T>
class Reflections {
 public:
  Reflections(Matrix<T> factors, const T* taus)
      : v_(factors.rows, factors.columns), t_(factors.columns, factors.columns) {
    const int64_t n = factors.columns;
    copy<T>(factors, v_);
    fill<T>(t_, 0);
    for (int64_t j = 0; j < n; ++j) {
      std::fill_n(v_.at(0, j), j, T(0));
      v_(j, j) = 1;
      t_(j, j) = taus[j];
    }
    // Each reflection depends on those before it through the vectors' inner products.
    Workspace<T> system(n, n);
    inner_products<T>(v_, v_, system, std::max<int64_t>(kPart / 2, std::sqrt(v_.rows)));
    for (int64_t j = 0; j < n; ++j) {
      for (int64_t i = 0; i < j; ++i) system(i, j) *= taus[i];
    }
    call<T>(Function::trsm, 'L', 'U', 'N', 'U', n, n, T(1), system.data, n, t_.data, n);
  }

  void apply(Matrix<T> c, bool is_adjoint) const {
    Workspace<T> products(t_.rows, c.columns), mixed(t_.rows, c.columns);
    inner_products<T>(v_, c, products, kPart);
    multiply_add<T>(is_adjoint ? 'C' : 'N', 1, t_, products, 0, mixed);
    multiply_add<T>('N', -1, v_, mixed, 1, c);
  }

 private:
  static constexpr int64_t kPart = 128;

  Workspace<T> v_, t_;
};

// In place.
template <typename T>
void qr(const Team& team, Matrix<T> a, T* taus) {
  const int64_t m = a.rows, steps = a.diagonal(), block = panel_width(steps);
  std::optional<Reflections<T>> panels[2];  // One is made while the other is applied.
  auto factor = [&](int64_t k, int64_t width) {
    Workspace<T> t(width, width);
    int32_t info = 0;
    call<T>(Function::geqrt3, m - k, width, a.at(k, k), a.stride, t.data, width, &info);
    for (int64_t i = 0; i < width; ++i) taus[k + i] = t(i, i);
    if (k + width < a.columns) panels[k / block % 2].emplace(a.part(k, k, m - k, width), taus + k);
  };
  auto update = [&](int64_t k, int64_t /*width*/, int64_t first, int64_t count) {
    panels[k / block % 2]->apply(a.part(k, first, m - k, count), true);
  };
  team.by_panels(steps, a.columns, block, factor, update);
}

enum class Product { Q, AdjointOfQ, QTimesIdentity };

// In place. `factors` has a column for each tau.
template <typename T>
void multiply(const Team& team, Product by, Matrix<T> factors, const T* taus, Matrix<T> c) {
  const int64_t m = factors.rows, steps = factors.columns;
  const int64_t block = panel_width(std::min(steps, c.columns)), count = ceil_div(steps, block);
  std::vector<std::optional<Reflections<T>>> blocks(count);
  team.each(count, [&](int64_t i) {
    int64_t k = i * block;
    blocks[i].emplace(factors.part(k, k, m - k, std::min(block, steps - k)), taus + k);
  });
  // A reflection leaves the identity's earlier columns alone, so the last strips have most work.
  const bool is_adjoint = by == Product::AdjointOfQ, is_identity = by == Product::QTimesIdentity;
  team.strips(c.columns, 2 * block, is_identity ? 2 : 1, [&](int64_t from_end, int64_t width) {
    int64_t end = c.columns - from_end;
    for (int64_t turn = 0; turn < count; ++turn) {
      int64_t i = is_adjoint ? turn : count - 1 - turn, k = i * block;
      int64_t first = std::max(end - width, is_identity ? k : 0);
      if (first < end) blocks[i]->apply(c.part(k, first, m - k, end - first), is_adjoint);
    }
  });
}

// In place.
template <typename T>
void pivoted_qr(Matrix<T> a, T* taus, int32_t* order) {
  const int64_t n = a.columns;
  Workspace<T> work(n + 1, kLapacksBlock + 2);
  int64_t room = std::min<int64_t>(work.rows * work.columns, INT32_MAX);
  int32_t info = 0;
  std::fill_n(order, n, 0);
  if constexpr (kIsComplex<T>) {
    Workspace<Real<T>> lengths(2 * n);
    call<T>(Function::geqp3, a.rows, n, a.data, a.stride, order, taus, work.data, room,
            lengths.data, &info);
  } else {
    call<T>(Function::geqp3, a.rows, n, a.data, a.stride, order, taus, work.data, room, &info);
  }
  for (int64_t i = 0; i < n; ++i) --order[i];
}

// In place.
template <typename T>
void hessenberg(Matrix<T> a, T* taus) {
  Workspace<T> work(a.rows + kLapacksBlock + 1, kLapacksBlock);
  int32_t info = 0;
  call<T>(Function::gehrd, a.rows, 1, a.rows, a.data, a.stride, taus, work.data,
          work.rows * work.columns, &info);
}

}  // namespace kermes::runtime::host::lapack
