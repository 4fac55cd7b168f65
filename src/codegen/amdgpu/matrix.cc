#include "codegen/amdgpu/matrix.h"

#include "support/error.h"

namespace kermes::codegen::amdgpu {
namespace {

using ir::ElementType;
using llvm::Value;

// One intrinsic serves every size of wave, so it must be told its types. It takes bytes in words.
Value* wmma(LlvmBuilder& b, llvm::Intrinsic::ID id, kernel::Type operand, LlvmValues in) {
  llvm::Type* type = in[0]->getType();
  if (operand.element == ElementType::F16) type = type->getWithNewType(b.getHalfTy());
  if (byte_size(operand.element) == 1)
    type = register_type(b, {ElementType::I32, operand.lanes / 4});
  Value* left = b.CreateBitCast(in[0], type);
  Value* right = b.CreateBitCast(in[1], type);
  if (is_float(operand.element))
    return b.CreateIntrinsic(id, {in[2]->getType(), type}, {left, right, in[2]});
  Value* sign = b.getInt1(is_signed(operand.element));
  return b.CreateIntrinsic(id, {in[2]->getType(), type},
                           {sign, left, sign, right, in[2], /*clamp=*/b.getFalse()});
}

}  // namespace

Value* emit_matrix(LlvmBuilder& b, const kernel::Instruction& x, LlvmValues operands) {
  llvm::Intrinsic::ID id = llvm::Intrinsic::lookupIntrinsicID(cat("llvm.amdgcn.", x.name));
  KERMES_CHECK(id != llvm::Intrinsic::not_intrinsic);
  if (x.name.starts_with("wmma")) {
    Value* sums = wmma(b, id, x.operands[0]->type, operands);
    // LLVM 22 sinks a WMMA into the branch that uses it, even if only some lanes go there.
    b.CreateIntrinsic(llvm::Intrinsic::fake_use, {}, {sums});
    return sums;
  }
  // What follows the three matrices asks for clamping or broadcasts, and is left at zero.
  llvm::SmallVector<Value*, 6> arguments;
  for (llvm::Type* type : llvm::Intrinsic::getType(b.getContext(), id)->params()) {
    size_t at = arguments.size();
    arguments.push_back(at < operands.size() ? b.CreateBitCast(operands[at], type)
                                             : llvm::Constant::getNullValue(type));
  }
  return b.CreateIntrinsic(id, {}, arguments);
}

}  // namespace kermes::codegen::amdgpu
