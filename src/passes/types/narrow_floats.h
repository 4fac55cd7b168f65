// Exact conversions between the floats of up to 8 bits and wider ones, in integer arithmetic.
// They give what ir::FloatFormat gives for one value.
#pragma once

#include "ir/term.h"

namespace kermes::passes {

// From a u8 to an f32.
ir::Term decode_float(ir::Term byte, ir::ElementType type);

// From an f32 or an f64 to a u8, rounding once.
ir::Term encode_float(ir::Term x, ir::ElementType type);

}  // namespace kermes::passes
