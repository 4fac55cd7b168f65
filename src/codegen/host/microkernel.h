// A microkernel as inline assembly. LLVM would write the same, but choosing its instructions and
// registers would take most of the time of compiling a product.
#pragma once

#include "codegen/lowering.h"

namespace kermes::codegen::host {

// The operands are those of kernel::Op::Microkernel.
void emit_microkernel(LlvmBuilder& b, const kernel::Microkernel& tile, LlvmValues operands);

}  // namespace kermes::codegen::host
