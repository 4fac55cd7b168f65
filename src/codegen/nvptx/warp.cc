#include "codegen/nvptx/warp.h"

#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

namespace kermes::codegen::nvptx {
namespace {

using kernel::Op;
using llvm::Value;

constexpr int kLanes = 32;

bool exchanges_lanes(const kernel::Instruction& x) {
  auto exchanges = [](const auto& inner) { return exchanges_lanes(*inner); };
  return x.op == Op::ExchangeLanes || llvm::any_of(x.body, exchanges) ||
         llvm::any_of(x.otherwise, exchanges);
}

// False only if it is computed from constants, loop counters and the group's number.
bool may_differ_by_lane(kernel::Value value, llvm::SmallPtrSetImpl<kernel::Value>& seen) {
  if (!seen.insert(value).second) return false;
  if (value->op == Op::ThreadId || value->op == Op::Get || value->array >= 0) return true;
  return llvm::any_of(value->operands,
                      [&](kernel::Value operand) { return may_differ_by_lane(operand, seen); });
}

}  // namespace

Warp::Warp(LlvmBuilder& b, Value* thread, int threads) {
  Value* whole = b.getInt32(~0U);
  int whole_threads = threads / kLanes * kLanes;
  Value* ragged = b.getInt32((1U << threads % kLanes) - 1);
  masks_ = {
      whole_threads == threads
          ? whole
          : b.CreateSelect(b.CreateICmpULT(thread, b.getInt32(whole_threads)), whole, ragged)};
}

// A mask that stays constant makes the cheapest shuffle, so lanes vote only where they must.
void Warp::fork(LlvmBuilder& b, const kernel::Instruction& branch, Value* condition) {
  Value* all = masks_.back();
  llvm::SmallPtrSet<kernel::Value, 16> seen;
  if (!exchanges_lanes(branch) || !may_differ_by_lane(branch.operands[0], seen)) {
    masks_.insert(masks_.end(), {all, all});
    return;
  }
  Value* taken = b.CreateIntrinsic(llvm::Intrinsic::nvvm_vote_ballot_sync, {all, condition});
  masks_.insert(masks_.end(), {b.CreateXor(all, taken), taken});
}

Value* Warp::exchange_lanes(LlvmBuilder& b, Value* word, int lane_xor) const {
  return b.CreateIntrinsic(llvm::Intrinsic::nvvm_shfl_sync_bfly_i32,
                           {masks_.back(), word, b.getInt32(lane_xor), b.getInt32(kLanes - 1)});
}

}  // namespace kermes::codegen::nvptx
