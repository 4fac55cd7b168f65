// Trigonometric functions.
#pragma once

#include "schedule/maths/expr.h"

namespace kermes::schedule::maths {

Expr sin(Expr x);
Expr cos(Expr x);
Expr tan(Expr x);
Expr atan2(Expr y, Expr x);

}  // namespace kermes::schedule::maths
