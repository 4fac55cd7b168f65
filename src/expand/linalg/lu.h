// Gaussian elimination with partial pivoting. Every array is a batch of matrices, and a list of
// row numbers is a column.
#pragma once

#include "expand/linalg/array.h"

namespace kermes::expand::linalg {

struct Lu {
  Array factors;      // U, and below it L without its diagonal of ones.
  Array pivots;       // The row that each step swapped its own with.
  Array permutation;  // The row of the input that each row of L U is.
};

// A zero pivot stays in U, and is not divided by.
Lu lu(Array a);

Array pivots_to_permutation(Array pivots, int64_t size);

// Each row of `bands` is a row of the system: below, on and above the diagonal. A pivot that is
// smaller than `least_pivot` is replaced by it.
Array solve_tridiagonal(Array bands, Array b, Array least_pivot);

}  // namespace kermes::expand::linalg
