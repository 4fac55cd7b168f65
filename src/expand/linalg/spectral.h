// Eigenvalues and singular values. Every array is a batch of matrices, and a list is a column.
// The results are NaN for a matrix that is not finite, or does not converge.
#pragma once

#include "expand/linalg/array.h"

namespace kermes::expand::linalg {

struct Eigh {
  Array vectors;  // In columns.
  Array values;   // Ascending.
};

// Reads the lower triangle alone.
Eigh eigh(Array a);

struct Svd {
  Array values;  // Descending.
  Array u, v;    // a = u diag(values) v^H
};

// Of a matrix that is not wide. `u` has `columns` columns: from a's width, up to its height.
Svd svd(Array a, int64_t columns);
Array singular_values(Array a);

}  // namespace kermes::expand::linalg
