#include "codegen/nvptx/matrix.h"

#include "codegen/arithmetic.h"
#include "support/error.h"

namespace kermes::codegen::nvptx {

// The intrinsic takes each register of each matrix by itself, and returns those of the sums.
llvm::Value* emit_matrix(LlvmBuilder& b, const kernel::Instruction& x, LlvmValues operands) {
  llvm::Intrinsic::ID id = llvm::Intrinsic::lookupIntrinsicID(cat("llvm.nvvm.", x.name));
  KERMES_CHECK(id != llvm::Intrinsic::not_intrinsic);
  llvm::FunctionType* signature = llvm::Intrinsic::getType(b.getContext(), id);
  llvm::SmallVector<llvm::Value*, 10> registers;
  for (llvm::Value* operand : operands) {
    llvm::Type* type = signature->getParamType(registers.size());
    unsigned bits = type->getPrimitiveSizeInBits();
    int count = operand->getType()->getPrimitiveSizeInBits() / bits;
    auto word = bits == 64 ? ir::ElementType::U64 : ir::ElementType::U32;
    llvm::Value* words = b.CreateBitCast(operand, register_type(b, {word, count}));
    for (int i = 0; i < count; ++i)
      registers.push_back(b.CreateBitCast(lane_of(b, words, i), type));
  }
  llvm::CallInst* sums = b.CreateIntrinsic(id, {}, registers);
  sums->setConvergent();  // It must not sink into a branch that only some lanes take.
  return from_lanes(b, x.type.lanes, [&](int lane) { return b.CreateExtractValue(sums, lane); });
}

}  // namespace kermes::codegen::nvptx
