// The LinearAlgebra op: a factorisation or a solve. Every array is [batch, rows, columns] and is
// not empty, and a list is a column. expand/linalg/ says how each factor is stored.
//
//   Routine               Operands                  Results
//   Cholesky              a                         u
//   CholeskyUpdate        u, a row                  u
//   Solve...              t, b                      x
//   SolveTridiagonal      bands, b, least pivot     x
//   Lu                    a                         factors, pivots, permutation
//   PivotsToPermutation   pivots                    permutation
//   Qr, Hessenberg        a                         factors, taus
//   PivotedQr             a                         factors, taus, order of columns
//   FormQ                 factors, taus             as many columns of Q as the factors have
//   MultiplyBy...         factors, taus, c          the product
//   Eigh                  a                         vectors, values
//   SingularValues        a                         values
//   Svd                   a                         values, u, v
//
// The Lapack op has the same arrays as LAPACK stores them: each is [batch, columns, rows], with a
// last dimension for the two parts of a complex number.
#pragma once

#include "ir/builder.h"

namespace kermes::ir {

Values linear_algebra(Builder& b, Routine routine, const Values& operands);

std::vector<Type> result_types(Routine routine, const std::vector<Type>& operands);

}  // namespace kermes::ir
