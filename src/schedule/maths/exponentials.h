// The exponential, the logarithm, and the functions that are built from their parts.
#pragma once

#include "schedule/maths/expr.h"

namespace kermes::schedule::maths {

Expr exp(Expr x);
Expr expm1(Expr x);
Expr decay(Expr x);  // Of F32.
Expr tanh(Expr x);
Expr log(Expr x);
Expr log1p(Expr x);
Expr pow(Expr x, Expr y);
Expr cbrt(Expr x);

}  // namespace kermes::schedule::maths
