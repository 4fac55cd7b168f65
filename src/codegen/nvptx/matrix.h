// NVIDIA's rows of the table in kernel/matrix.h, as calls of LLVM's intrinsics.
#pragma once

#include "codegen/lowering.h"

namespace kermes::codegen::nvptx {

llvm::Value* emit_matrix(LlvmBuilder& b, const kernel::Instruction& x, LlvmValues operands);

}  // namespace kermes::codegen::nvptx
