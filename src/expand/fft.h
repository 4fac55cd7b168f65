// Discrete Fourier transforms of any length in O(n log n).
#pragma once

#include "ir/term.h"

namespace kermes::expand {

enum class Direction { Forward = -1, Inverse = 1 };  // The sign of the exponent.

// Along one dimension of a tensor that is not empty. `x` may be real, and the result is complex.
// The inverse divides by the length.
ir::Term fourier_transform(ir::Term x, int64_t dim, Direction direction);

// Along the last dimension of a real tensor: the frequencies that are not conjugates of others.
ir::Term real_transform(ir::Term x);

// The inverse transform, of `length` real numbers, of a spectrum whose last dimension leaves out
// the half that is the other's conjugate.
ir::Term real_inverse_transform(ir::Term half, int64_t length);

}  // namespace kermes::expand
