#include "expand/linalg/routines.h"

#include "expand/linalg/control.h"
#include "expand/linalg/householder.h"
#include "expand/linalg/lu.h"
#include "expand/linalg/matrix.h"
#include "expand/linalg/spectral.h"
#include "expand/linalg/triangular.h"

namespace kermes::expand::linalg {
namespace {

std::vector<Array> results_of(ir::Routine routine, const std::vector<Array>& in) {
  switch (routine.name) {
    using enum ir::Routine::Name;
    case Cholesky:
      return {cholesky(in[0])};
    case CholeskyUpdate:
      return {cholesky_update(in[0], in[1])};
    case SolveLower:
      return {solve_lower(in[0], in[1], Diagonal::Stored)};
    case SolveUpper:
      return {solve_upper(in[0], in[1], Diagonal::Stored)};
    case SolveUnitLower:
      return {solve_lower(in[0], in[1], Diagonal::Unit)};
    case SolveUnitUpper:
      return {solve_upper(in[0], in[1], Diagonal::Unit)};
    case SolveTridiagonal:
      return {solve_tridiagonal(in[0], in[1], in[2])};
    case Lu: {
      auto [factors, pivots, permutation] = lu(in[0]);
      return {factors, pivots, permutation};
    }
    case PivotsToPermutation:
      return {pivots_to_permutation(in[0], routine.size)};
    case Qr:
    case Hessenberg: {
      auto [factors, taus] = routine.name == Qr ? qr(in[0]) : hessenberg(in[0]);
      return {factors, taus};
    }
    case PivotedQr: {
      auto [reflected, order] = pivoted_qr(in[0]);
      return {reflected.factors, reflected.taus, order};
    }
    case FormQ:
      return {multiply(Product::Q, {in[0], in[1]}, identity_like(in[0]))};
    case MultiplyByQ:
      return {multiply(Product::Q, {in[0], in[1]}, in[2])};
    case MultiplyByAdjointOfQ:
      return {multiply(Product::AdjointOfQ, {in[0], in[1]}, in[2])};
    case Eigh: {
      auto [vectors, values] = eigh(in[0]);
      return {vectors, values};
    }
    case SingularValues:
      return {singular_values(in[0])};
    case Svd: {
      auto [values, u, v] = svd(in[0], routine.size);
      return {values, u, v};
    }
  }
  return {};
}

}  // namespace

ir::Values run_routine(ir::Builder& b, const ir::Op& op, bool launches_are_costly) {
  Scope scope(b, launches_are_costly);
  std::vector<Array> operands;
  for (ir::Value x : op.operands) operands.emplace_back(scope, x);
  ir::Values results;
  for (Array x : results_of(op.get<ir::Routine>(), operands)) {
    results.push_back(x.convert(op.types[results.size()].element).term());
  }
  return results;
}

}  // namespace kermes::expand::linalg
