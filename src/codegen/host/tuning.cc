#include "codegen/host/tuning.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

namespace kermes::codegen::host {
namespace {

// x86 would make a masked store of a select that keeps some of what it overwrites. Such stores
// slowed the sort's network on an AMD processor; what one costs was not measured.
void keep_whole(llvm::StoreInst& store) {
  auto* select = llvm::dyn_cast<llvm::SelectInst>(store.getValueOperand());
  if (select && select->getType()->isVectorTy()) store.setVolatile(true);
}

bool mixes_two_vectors(const llvm::Value* x) {
  const auto* shuffle = llvm::dyn_cast<llvm::ShuffleVectorInst>(x);
  return shuffle && !shuffle->changesLength() && !shuffle->isSingleSource() &&
         shuffle->getType()->getPrimitiveSizeInBits() % 128 == 0;
}

// x86 tries to merge each shuffle with all that lead to it. That is most of the time of compiling
// a transpose, whose stages have nothing to merge.
void keep_apart(llvm::Instruction& shuffle) {
  llvm::IRBuilder<> b(shuffle.getNextNode());
  auto* floats =
      llvm::FixedVectorType::get(b.getFloatTy(), shuffle.getType()->getPrimitiveSizeInBits() / 32);
  llvm::Value* fenced = b.CreateArithmeticFence(b.CreateBitCast(&shuffle, floats), floats);
  shuffle.replaceUsesWithIf(b.CreateBitCast(fenced, shuffle.getType()),
                            [](llvm::Use& use) { return mixes_two_vectors(use.getUser()); });
}

bool carries_a_sum(const llvm::Instruction& x) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&x);
  bool is_mul_add = call && (call->getIntrinsicID() == llvm::Intrinsic::fmuladd ||
                             call->getIntrinsicID() == llvm::Intrinsic::fma);
  return is_mul_add && llvm::isa<llvm::PHINode>(call->getArgOperand(2)) &&
         llvm::any_of(call->users(), llvm::IsaPred<llvm::PHINode>);
}

}  // namespace

void prepare_for_x86(llvm::Module& module) {
  for (llvm::Function& function : module) {
    for (llvm::Instruction& x : llvm::instructions(function)) {
      if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&x)) keep_whole(*store);
      if (mixes_two_vectors(&x) && llvm::count_if(x.users(), mixes_two_vectors) > 1) keep_apart(x);
    }
  }
}

bool is_idle_pass(llvm::StringRef name, llvm::StringRef features) {
  static constexpr llvm::StringLiteral kIdle[] = {
      "Canonicalize Freeze Instructions in Loops",
      "Constant Hoisting",
      "Control Flow Optimizer",
      "Early Tail Duplication",
      "Expand memcmp() to load/stores",
      "Live DEBUG_VALUE analysis",
      "Live Range Shrink",
      "Loop Strength Reduction",
      "Machine code sinking",
      "Machine InstCombiner",
      "Machine Late Instructions Cleanup Pass",
      "Machine Loop Invariant Code Motion",  // The one after register allocation.
      "Merge contiguous icmps into a memcmp",
      "Partially inline calls to library functions",
      "Post RA top-down list latency scheduler",
      "PostRA Machine Sink",
      "Replace intrinsics with calls to vector library",
      "Shrink Wrapping analysis",
      "Tail Duplication",
      "X86 cmov Conversion",
      "X86 Domain Reassignment Pass",
      "X86 Fixup Vector Constants",
      "X86 LEA Fixup",
      "X86 LEA Optimize",
      "X86 Optimize Call Frame"};
  static constexpr llvm::StringLiteral kIdleWith32Registers[] = {
      "Machine Common Subexpression Elimination", "Machine Copy Propagation Pass",
      "Machine Instruction Scheduler"};
  return llvm::is_contained(kIdle, name) ||
         (llvm::is_contained(kIdleWith32Registers, name) && features.contains("+avx512vl"));
}

bool needs_every_pass(const llvm::Module& module) {
  return llvm::any_of(module, [](const llvm::Function& function) {
    return llvm::any_of(llvm::instructions(function), carries_a_sum);
  });
}

}  // namespace kermes::codegen::host
