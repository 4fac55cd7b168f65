// Special functions of f32 and f64, written in core ops. At poles they give what XLA gives.
#pragma once

#include "ir/term.h"

namespace kermes::expand::special {

ir::Term erfc(ir::Term x);
ir::Term erf_inv(ir::Term x);
ir::Term bessel_i1e(ir::Term x);  // e^-|x| I_1(x)

// For a negative x these subtract, so near a zero there the error is absolute, not relative.
ir::Term lgamma(ir::Term x);
ir::Term digamma(ir::Term x);
ir::Term polygamma(ir::Term n, ir::Term x);
ir::Term zeta(ir::Term s, ir::Term q);  // Hurwitz's: the sum of (q + k)^-s from k = 0.

}  // namespace kermes::expand::special
