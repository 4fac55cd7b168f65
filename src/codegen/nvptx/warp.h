// Which lanes of a warp are running. Lanes are scheduled independently, so a shuffle names those
// that take part, and waits for them: naming one that went the other way at a branch would hang.
#pragma once

#include "codegen/lowering.h"

namespace kermes::codegen::nvptx {

// All lanes that enter a loop with a shuffle in it must make the same number of trips.
class Warp {
 public:
  Warp(LlvmBuilder& b, llvm::Value* thread, int threads);

  // As in TargetLowering.
  void fork(LlvmBuilder& b, const kernel::Instruction& branch, llvm::Value* condition);
  void leave_side() { masks_.pop_back(); }
  llvm::Value* exchange_lanes(LlvmBuilder& b, llvm::Value* word, int lane_xor) const;

 private:
  std::vector<llvm::Value*> masks_;  // The last is that of the code being written.
};

}  // namespace kermes::codegen::nvptx
