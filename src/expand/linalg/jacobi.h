// Jacobi's method, which turns many pairs of rows at once. Every array is a batch of matrices,
// scaled so that its squares do not overflow. Each function says which of them converged.
#pragma once

#include "expand/linalg/array.h"

namespace kermes::expand::linalg {

// Finds a unitary `w`, and replaces the Hermitian `a` by w a w^H, which is diagonal.
Array diagonalise(Array& a, Array& w);

// Multiplies `x` by a unitary matrix that makes the rows of its leading square orthogonal.
Array orthogonalise(Array& x);

}  // namespace kermes::expand::linalg
