#include "runtime/host/lapack/call.h"

#include "runtime/host/lapack/spectral.h"
#include "runtime/host/lapack/triangular.h"
#include "support/error.h"

namespace kermes::runtime::host::lapack {
namespace {

using enum ir::Routine::Name;

// A smaller matrix gives a team too little to share.
constexpr int64_t kTeamSide = 256;
// The reductions to bands have no threads but the library's. From here on they repay its spinning.
constexpr int64_t kLibraryThreadsSide = 768;

// The arrays of one item of the batch.
struct Item {
  template <typename T>
  Matrix<T> matrix(size_t i) const {
    if (i >= types.size()) return {};
    int64_t columns = types[i].dims[1], rows = types[i].dims[2];
    return {static_cast<T*>(arrays[i]) + number * rows * columns, rows, columns};
  }

  const std::vector<ir::Type>& types;
  std::span<void* const> arrays;
  int64_t number;
};

template <typename T>
void compute(const Team& team, const ir::LapackCall& call, const Item& item) {
  auto matrix = [&](size_t i) { return item.matrix<T>(i); };
  auto list = [&](size_t i) { return matrix(i).data; };
  auto integers = [&](size_t i) { return item.matrix<int32_t>(i).data; };
  auto give_up = [](Matrix<Real<T>> values, auto... vectors) {
    fill(values, not_a_number<Real<T>>());
    (fill(vectors, not_a_number<T>()), ...);
  };
  const Matrix<T> a = matrix(0);
  switch (ir::Routine::Name name = call.routine.name) {
    case Cholesky:
      return cholesky(team, a, matrix(1));
    case SolveLower:
    case SolveUpper:
    case SolveUnitLower:
    case SolveUnitUpper: {
      Triangle<T> t{.stored = a,
                    .is_lower = name == SolveLower || name == SolveUnitLower,
                    .is_unit = name == SolveUnitLower || name == SolveUnitUpper,
                    .is_by_rows = call.triangle_by_rows};
      return solve(team, t, matrix(1), matrix(2), call.sides_by_rows);
    }
    case Lu:
      return lu(team, a, matrix(1), integers(2), integers(3));
    case Qr:
      copy(team, a, matrix(1));
      return qr(team, matrix(1), list(2));
    case PivotedQr:
      copy(team, a, matrix(1));
      return pivoted_qr(matrix(1), list(2), integers(3));
    case Hessenberg:
      copy(team, a, matrix(1));
      return hessenberg(matrix(1), list(2));
    case FormQ:
      set_identity(matrix(2));
      return multiply(team, Product::QTimesIdentity, a.strip(0, matrix(1).rows), list(1),
                      matrix(2));
    case MultiplyByQ:
    case MultiplyByAdjointOfQ:
      copy(team, matrix(2), matrix(3));
      return multiply(team, name == MultiplyByQ ? Product::Q : Product::AdjointOfQ,
                      a.strip(0, matrix(1).rows), list(1), matrix(3));
    case Eigh: {
      Matrix<Real<T>> values = item.matrix<Real<T>>(2);
      if (!eigh(team, a, matrix(1), values.data)) give_up(values, matrix(1));
      return;
    }
    case SingularValues:
    case Svd: {
      Matrix<Real<T>> values = item.matrix<Real<T>>(1);
      if (!svd(team, a, values.data, matrix(2), matrix(3))) give_up(values, matrix(2), matrix(3));
      return;
    }
    default:
      internal_error("a routine that LAPACK is not asked for");
  }
}

auto compute_for(const ir::Type& stored) {
  bool is_double = stored.element == ir::ElementType::F64;
  if (stored.rank() == 3) return is_double ? compute<double> : compute<float>;
  return is_double ? compute<std::complex<double>> : compute<std::complex<float>>;
}

bool reduces_to_bands(ir::Routine::Name name) {
  return name == Eigh || name == SingularValues || name == Svd || name == PivotedQr ||
         name == Hessenberg;
}

}  // namespace

Call::Call(const ir::Op& op)
    : call_(op.get<ir::LapackCall>()), types_(ir::joined(types_of(op.operands), op.types)) {}

void Call::run(std::span<void* const> arrays, ThreadPool& pool,
               const std::atomic<bool>& abandoned) const try {
  const Team all(pool, abandoned), one = all.alone();
  const int64_t batch = types_[0].dims[0], side = std::min(types_[0].dims[1], types_[0].dims[2]);
  const bool shares_batch = batch > 1 && (batch >= all.size() || side < kTeamSide);
  const bool library_shares =
      !shares_batch && reduces_to_bands(call_.routine.name) && side >= kLibraryThreadsSide;
  LibraryThreads limit(library_shares ? pool.threads() : 1);
  (shares_batch ? all : one).each(batch, [&](int64_t i) {
    compute_for(types_[0])(shares_batch || library_shares ? one : all, call_, {types_, arrays, i});
  });
} catch (const std::bad_alloc&) {
  fail(ErrorCode::ResourceExhausted, to_string(call_),
       ": the host has no room for LAPACK's workspace");
}

}  // namespace kermes::runtime::host::lapack
