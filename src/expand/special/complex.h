// Element-wise complex ops as formulas in their parts. No step overflows or underflows unless the
// result does, and branch cuts follow the sign of zero as in C99.
#pragma once

#include "ir/term.h"

namespace kermes::expand::special {

struct Parts {
  ir::Term re, im;
};

ir::Term modulus(Parts z);

// Orders by the real parts, and then by the imaginary ones.
ir::Term compare(ir::Opcode opcode, Parts x, Parts y);

// These throw Unimplemented for an op that has no complex form.
Parts evaluate(ir::Opcode opcode, Parts z);
Parts evaluate(ir::Opcode opcode, Parts x, Parts y);

}  // namespace kermes::expand::special
