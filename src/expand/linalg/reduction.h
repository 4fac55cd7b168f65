// Householder reductions of a square matrix to two or three diagonals of real numbers. Every array
// is a batch of matrices, and a list is a column.
#pragma once

#include "expand/linalg/householder.h"

namespace kermes::expand::linalg {

// What each column has on the diagonal, and just above it. The first has a zero there.
struct Bands {
  Array diagonal, above;
};

// a = Q t Q^H, where `a` is Hermitian and t is symmetric.
struct Tridiagonal {
  Bands bands;
  Reflected q;
};
Tridiagonal tridiagonalise(Array a);

// a = Q b P^H, where b has nothing below its diagonal.
struct Bidiagonal {
  Bands bands;
  Reflected q, p;
};
Bidiagonal bidiagonalise(Array a);

}  // namespace kermes::expand::linalg
