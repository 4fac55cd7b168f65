// The elementary functions that are not core ops, written in those that are. Each takes f32, f64
// or complex numbers, and is good to a few ulp in each part. Branch cuts are those of C99.
#pragma once

#include "ir/term.h"

namespace kermes::expand::special {

ir::Term asin(ir::Term x);
ir::Term acos(ir::Term x);
ir::Term atan(ir::Term x);
ir::Term sinh(ir::Term x);
ir::Term cosh(ir::Term x);
ir::Term asinh(ir::Term x);
ir::Term acosh(ir::Term x);
ir::Term atanh(ir::Term x);
ir::Term square(ir::Term x);

}  // namespace kermes::expand::special
