// Triangular systems, and the Cholesky factorisation. Every array is a batch of matrices.
#pragma once

#include "expand/linalg/array.h"

namespace kermes::expand::linalg {

enum class Diagonal { Stored, Unit };

// The x for which t x = b. The other triangle of `t` is not read.
Array solve_lower(Array t, Array b, Diagonal diagonal);
Array solve_upper(Array t, Array b, Diagonal diagonal);

// The upper triangular u for which u^H u = a, from the upper triangle of `a`. It is all NaN
// if `a` is not positive definite.
Array cholesky(Array a);

// The same for u^H u + row^H row, of real numbers, in quadratic time.
Array cholesky_update(Array u, Array row);

}  // namespace kermes::expand::linalg
