// The element-wise ops in LLVM IR. LLVM leaves many cases undefined, such as division by zero and
// oversize shifts; here each has the result that XLA gives it.
#pragma once

#include "codegen/lowering.h"

namespace kermes::codegen {

llvm::Value* emit_math(LlvmBuilder& b, TargetLowering& target, const kernel::Instruction& math,
                       LlvmValues operands);

// Integers of the same width and lanes.
inline llvm::Type* bits_type(llvm::Type* type) {
  return type->getWithNewType(
      llvm::Type::getIntNTy(type->getContext(), type->getScalarSizeInBits()));
}

// These three treat a scalar as a vector of one lane.

inline int lanes_of(llvm::Value* x) {
  auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(x->getType());
  return vector ? static_cast<int>(vector->getNumElements()) : 1;
}

inline llvm::Value* lane_of(LlvmBuilder& b, llvm::Value* x, int lane) {
  return lanes_of(x) == 1 ? x : b.CreateExtractElement(x, lane);
}

inline llvm::Value* from_lanes(LlvmBuilder& b, int lanes,
                               llvm::function_ref<llvm::Value*(int)> lane_value) {
  llvm::Value* first = lane_value(0);
  if (lanes == 1) return first;
  llvm::Value* vector = b.CreateInsertElement(llvm::FixedVectorType::get(first->getType(), lanes),
                                              first, uint64_t{0});
  for (int lane = 1; lane < lanes; ++lane) {
    vector = b.CreateInsertElement(vector, lane_value(lane), lane);
  }
  return vector;
}

}  // namespace kermes::codegen
