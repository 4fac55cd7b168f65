#include "codegen/lowering.h"

#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <algorithm>

#include "codegen/arithmetic.h"
#include "codegen/subroutine.h"
#include "support/error.h"

namespace kermes::codegen {

using ir::ElementType;
using kernel::Instruction;
using kernel::Op;
using llvm::Value;

namespace {

constexpr auto kRelaxed = llvm::AtomicOrdering::Monotonic;

llvm::BasicBlock* new_block(LlvmBuilder& b, const char* name) {
  return llvm::BasicBlock::Create(b.getContext(), name, b.GetInsertBlock()->getParent());
}

// Keeps blocks in the order of the kernel's text, which is the order that a dump is read in.
void continue_in(LlvmBuilder& b, llvm::BasicBlock* block) {
  block->moveAfter(b.GetInsertBlock());
  b.SetInsertPoint(block);
}

llvm::Type* memory_type(LlvmBuilder& b, kernel::Type type) {
  if (type.element == ElementType::Bool) type.element = ElementType::U8;
  return register_type(b, type);
}

bool has_fence(const kernel::Block& block) {
  return std::ranges::any_of(block, [](const auto& x) {
    return x->op == Op::Fence || has_fence(x->body) || has_fence(x->otherwise);
  });
}

// Offsets that are one run-time scalar, or none, plus a known amount for each lane.
struct Pattern {
  Value* base = nullptr;
  std::vector<int64_t> steps;
};

class Lowering {
 public:
  Lowering(const kernel::Kernel& kernel, TargetLowering& target, llvm::Module& module)
      : kernel_(kernel),
        target_(target),
        b_(module.getContext()),
        arrays_(target.begin(b_, module, kernel)),
        values_(kernel.instruction_count) {
    // Each array is its own type to alias analysis: the cheapest way to say that none overlap.
    llvm::MDBuilder metadata(b_.getContext());
    llvm::MDNode* root = metadata.createTBAARoot("arrays");
    // A load that is known to be of constant memory would drift past a fence.
    bool may_drift = !has_fence(kernel.body);
    for (const kernel::Array& array : kernel.arrays) {
      llvm::MDNode* type = metadata.createTBAAScalarTypeNode(cat(alias_tags_.size()), root);
      alias_tags_.push_back(
          metadata.createTBAAStructTagNode(type, type, 0, may_drift && !array.written));
    }
  }

  void run() {
    emit(kernel_.body);
    b_.CreateRetVoid();
  }

 private:
  Value* operand(const Instruction& x, int at) const { return values_[x.operands[at]->id]; }

  void emit(const kernel::Block& block) {
    for (const auto& instruction : block) values_[instruction->id] = emit(*instruction);
  }

  void emit_side(const kernel::Block& block) {
    emit(block);
    target_.leave_side();
  }

  Value* emit(const Instruction& x) {
    llvm::SmallVector<Value*, 3> in;
    for (kernel::Value operand : x.operands) in.push_back(values_[operand->id]);
    llvm::Type* type = register_type(b_, x.type);
    switch (x.op) {
      case Op::Constant:
        return b_.CreateBitCast(llvm::ConstantInt::get(bits_type(type), x.constant.bits), type);
      case Op::Math:
        return emit_math(b_, target_, x, in);
      case Op::MulAdd:
        return b_.CreateIntrinsic(llvm::Intrinsic::fmuladd, {type}, in);
      case Op::IndexAdd:
        return b_.CreateNSWAdd(in[0], in[1]);
      case Op::IndexMul:
        return b_.CreateNSWMul(in[0], in[1]);
      case Op::IndexDiv:
        return b_.CreateUDiv(in[0], in[1]);
      case Op::IndexRem:
        return b_.CreateURem(in[0], in[1]);
      case Op::Splat:
        return b_.CreateVectorSplat(x.type.lanes, in[0]);
      case Op::Lanes:
        return from_lanes(b_, x.type.lanes, [&](int lane) {
          return llvm::ConstantInt::get(type->getScalarType(), lane);
        });
      case Op::Shuffle:
        return shuffle(in[0], in[1], x.picks);
      case Op::Join:
        return join(in);
      case Op::Load:
        return from_memory(load(x), x.type);
      case Op::Gather:
        return from_memory(gather(x), x.type);
      case Op::Store:
        return store(x);
      case Op::Prefetch:  // Of data, to be read, into every cache.
        return b_.CreateIntrinsic(llvm::Intrinsic::prefetch, {arrays_[x.array]->getType()},
                                  {address(x), b_.getInt32(0), b_.getInt32(3), b_.getInt32(1)});
      case Op::Variable:
        return b_.CreateStore(in[0], stack_slot(b_, type))->getPointerOperand();
      case Op::Get:
        return b_.CreateLoad(type, in[0]);
      case Op::Set:
        return b_.CreateStore(in[1], in[0]);
      case Op::Loop:
        emit_loop(b_, in[0], [&](Value* counter) {
          values_[x.id] = counter;
          emit(x.body);
        });
        return nullptr;
      case Op::If:
        target_.fork(b_, x, in[0]);
        branch(in[0], [&] { emit_side(x.body); }, [&] { emit_side(x.otherwise); });
        return nullptr;
      case Op::Repeat:
        repeat(x.body, in[0]);
        return nullptr;
      case Op::Subroutine:
        emit_subroutine(b_, [&] { emit(x.body); });
        return nullptr;
      case Op::Address:
        return b_.CreatePtrToInt(address(x), type);
      case Op::Microkernel:
        target_.run_microkernel(b_, kernel_.microkernels[x.number], in);
        return nullptr;
      case Op::GroupId:
        return b_.CreateZExtOrTrunc(target_.group_id(b_), type);
      case Op::ThreadId:
        return b_.CreateZExtOrTrunc(target_.thread_id(b_), type);
      case Op::Barrier:
      case Op::FullBarrier:
        target_.barrier(b_, x.op == Op::Barrier);
        return nullptr;
      case Op::ExchangeLanes:
        return exchange_lanes(in[0], static_cast<int>(x.number));
      case Op::Larger:
        return b_.CreateMaxNum(in[0], in[1]);
      case Op::Exp2:
        return from_lanes(b_, x.type.lanes,
                          [&](int lane) { return target_.exp2(b_, lane_of(b_, in[0], lane)); });
      case Op::CompareExchange:
        return compare_exchange(x);
      case Op::AtomicExchange:
        return b_.CreateBitCast(b_.CreateAtomicRMW(llvm::AtomicRMWInst::Xchg, address(x),
                                                   b_.CreateBitCast(in[1], bits_type(type)), {},
                                                   kRelaxed, target_.device_scope(b_)),
                                type);
      case Op::AtomicAdd:
        target_.atomic_add(b_, address(x), in[1]);
        return nullptr;
      case Op::Matrix:
        return target_.multiply(b_, x, in);
      case Op::Copy:  // If it starts, the Load is left unused.
        return target_.start_copy(b_, address(x), address(*x.operands[1]), x.alignment) ? nullptr
                                                                                        : store(x);
      case Op::AwaitCopies:
        target_.await_copies(b_);
        return nullptr;
      case Op::Fence:
        target_.fence(b_);
        return nullptr;
    }
    internal_error("an unknown kernel instruction");
  }

  void branch(Value* condition, llvm::function_ref<void()> body,
              llvm::function_ref<void()> otherwise) {
    llvm::BasicBlock* yes = new_block(b_, "then");
    llvm::BasicBlock* no = new_block(b_, "else");
    llvm::BasicBlock* after = new_block(b_, "after");
    b_.CreateCondBr(condition, yes, no);
    for (auto [block, fill] : {std::pair(yes, body), std::pair(no, otherwise)}) {
      continue_in(b_, block);
      fill();
      b_.CreateBr(after);
    }
    continue_in(b_, after);
  }

  void repeat(const kernel::Block& body, Value* again) {
    llvm::BasicBlock* top = new_block(b_, "repeat");
    llvm::BasicBlock* after = new_block(b_, "after");
    b_.CreateBr(top);
    continue_in(b_, top);
    emit(body);
    b_.CreateCondBr(b_.CreateLoad(b_.getInt1Ty(), again), top, after);
    continue_in(b_, after);
  }

  Value* shuffle(Value* a, Value* c, const std::vector<int>& picks) {
    if (picks.size() > 1) return b_.CreateShuffleVector(a, c, picks);
    int lanes = lanes_of(a);
    return lane_of(b_, picks[0] < lanes ? a : c, picks[0] % lanes);
  }

  Value* join(LlvmValues parts) {
    std::vector<Value*> lanes;
    for (Value* part : parts) {
      for (int lane = 0; lane < lanes_of(part); ++lane) lanes.push_back(lane_of(b_, part, lane));
    }
    return from_lanes(b_, static_cast<int>(lanes.size()), [&](int lane) { return lanes[lane]; });
  }

  // Targets exchange 32 bits at a time.
  Value* exchange_lanes(Value* x, int lane_xor) {
    if (lanes_of(x) > 1) {
      return from_lanes(b_, lanes_of(x),
                        [&](int lane) { return exchange_lanes(lane_of(b_, x, lane), lane_xor); });
    }
    llvm::Type* bits = bits_type(x->getType());
    int words = bits->isIntegerTy(64) ? 2 : 1;
    Value* wide = b_.CreateZExt(b_.CreateBitCast(x, bits), b_.getIntNTy(32 * words));
    Value* ours = b_.CreateBitCast(wide, register_type(b_, {ElementType::U32, words}));
    Value* theirs = from_lanes(b_, words, [&](int word) {
      return target_.exchange_lanes(b_, lane_of(b_, ours, word), lane_xor);
    });
    return b_.CreateBitCast(b_.CreateTrunc(b_.CreateBitCast(theirs, wide->getType()), bits),
                            x->getType());
  }

  // Memory. In what follows, `x` is the instruction that names the array.

  Value* to_memory(Value* value, kernel::Type type) {
    return b_.CreateZExt(value, memory_type(b_, type));
  }

  Value* from_memory(Value* value, kernel::Type type) {
    return type.element == ElementType::Bool ? b_.CreateIsNotNull(value) : value;
  }

  llvm::Align alignment(const Instruction& x) const {
    int element = byte_size(kernel_.arrays[x.array].element);
    return llvm::Align(target_.uses_alignment() ? std::max(x.alignment, element) : element);
  }

  Value* tagged(const Instruction& x, llvm::Instruction* access) {
    access->setMetadata(llvm::LLVMContext::MD_tbaa, alias_tags_[x.array]);
    return access;
  }

  // Never `inbounds`: under a mask, and before `constant` is added, it may lie outside the array.
  Value* address(const Instruction& x, Value* offset, int64_t constant = 0) {
    llvm::Type* element = memory_type(b_, {kernel_.arrays[x.array].element});
    Value* pointer = arrays_[x.array];
    if (offset) pointer = b_.CreateGEP(element, pointer, offset);
    return constant == 0 ? pointer : b_.CreateGEP(element, pointer, b_.getInt64(constant));
  }

  // A constant added to the pointer, not to the offset, reaches the addressing mode.
  Value* address(const Instruction& x) {
    kernel::Value offset = x.operands[0];
    if (offset->op == Op::IndexAdd && offset->operands[1]->op == Op::Constant) {
      return address(x, operand(*offset, 0), offset->operands[1]->constant.as_integer());
    }
    return address(x, operand(x, 0));
  }

  Value* read(const Instruction& x, Value* pointer, int lanes) {
    llvm::Type* type = memory_type(b_, {x.type.element, lanes});
    return tagged(x, b_.CreateAlignedLoad(type, pointer, alignment(x)));
  }

  Value* read_if(const Instruction& x, Value* condition, Value* pointer, int lanes) {
    llvm::Type* type = memory_type(b_, {x.type.element, lanes});
    Value* slot = stack_slot(b_, type);
    branch(
        condition, [&] { b_.CreateStore(read(x, pointer, lanes), slot); },
        [&] { b_.CreateStore(llvm::Constant::getNullValue(type), slot); });
    return b_.CreateLoad(type, slot);
  }

  Value* store(const Instruction& x) {
    Value* value = to_memory(operand(x, 1), x.operands[1]->type);
    return tagged(x, b_.CreateAlignedStore(value, address(x), alignment(x)));
  }

  Value* load(const Instruction& x) {
    if (x.operands.size() == 1) return read(x, address(x), x.type.lanes);
    kernel::Value mask = x.operands[1];
    if (mask->op == Op::Splat) mask = mask->operands[0];
    if (mask->type.lanes == 1) return read_if(x, values_[mask->id], address(x), x.type.lanes);
    llvm::Type* type = memory_type(b_, x.type);
    return tagged(x, b_.CreateMaskedLoad(type, address(x), alignment(x), operand(x, 1),
                                         llvm::Constant::getNullValue(type)));
  }

  std::optional<Pattern> find_pattern(const Instruction& offsets) {
    Pattern pattern{.steps = std::vector<int64_t>(offsets.type.lanes)};
    if (auto* known = llvm::dyn_cast<llvm::Constant>(values_[offsets.id])) {
      for (int lane = 0; lane < offsets.type.lanes; ++lane) {
        pattern.steps[lane] = known->getAggregateElement(lane)->getUniqueInteger().getSExtValue();
      }
      return pattern;
    }
    if (offsets.op == Op::Splat) {
      pattern.base = operand(offsets, 0);
      return pattern;
    }
    if (offsets.op != Op::IndexAdd) return std::nullopt;
    std::optional<Pattern> left = find_pattern(*offsets.operands[0]);
    std::optional<Pattern> right = find_pattern(*offsets.operands[1]);
    if (!left || !right || (left->base && right->base)) return std::nullopt;
    pattern.base = left->base ? left->base : right->base;
    std::ranges::transform(left->steps, right->steps, pattern.steps.begin(), std::plus());
    return pattern;
  }

  // Lanes that lie close together are picked from two vectors, one at each end of their span.
  Value* gather(const Instruction& x, const Pattern& pattern) {
    auto [first, last] = std::ranges::minmax(pattern.steps);
    int64_t span = last - first + 1;
    if (span == 1 || span > 2 * x.type.lanes) {
      return from_lanes(b_, x.type.lanes, [&](int lane) {
        return read(x, address(x, pattern.base, pattern.steps[lane]), 1);
      });
    }
    int width = static_cast<int>(std::min<int64_t>(span, x.type.lanes));
    int64_t second = last + 1 - width;
    std::vector<int> picks;
    for (int64_t step : pattern.steps) {
      picks.push_back(step - first < width ? step - first : width + step - second);
    }
    Value* low = read(x, address(x, pattern.base, first), width);
    return shuffle(low, read(x, address(x, pattern.base, second), width), picks);
  }

  // Always by scalar loads: gather instructions are absent or no faster on most processors.
  Value* gather(const Instruction& x) {
    Value* offsets = operand(x, 0);
    Value* mask = x.operands.size() > 1 ? operand(x, 1) : nullptr;
    if (!mask) {
      kernel::Value exact = x.operands[0];  // Before it was narrowed to I32, if it was.
      if (exact->op == Op::Math && exact->math == ir::Opcode::Convert &&
          exact->operands[0]->type.element == kernel_.index_type) {
        exact = exact->operands[0];
      }
      if (std::optional<Pattern> pattern = find_pattern(*exact)) return gather(x, *pattern);
    }
    // Nothing can tell if idle lanes read the start of a constant array, and it saves branches.
    const kernel::Array& array = kernel_.arrays[x.array];
    if (mask && !array.written && array.size > 0) {
      offsets = b_.CreateSelect(mask, offsets, llvm::Constant::getNullValue(offsets->getType()));
      mask = nullptr;
    }
    return from_lanes(b_, x.type.lanes, [&](int lane) {
      Value* pointer = address(x, lane_of(b_, offsets, lane));
      return mask ? read_if(x, lane_of(b_, mask, lane), pointer, 1) : read(x, pointer, 1);
    });
  }

  Value* compare_exchange(const Instruction& x) {
    llvm::Type* type = memory_type(b_, x.type);
    auto bits = [&](int at) {
      return b_.CreateBitCast(to_memory(operand(x, at), x.type), bits_type(type));
    };
    Value* expected = bits(1);
    Value* desired = bits(2);
    Value* result = b_.CreateAtomicCmpXchg(address(x), expected, desired, alignment(x), kRelaxed,
                                           kRelaxed, target_.device_scope(b_));
    return from_memory(b_.CreateBitCast(b_.CreateExtractValue(result, 0), type), x.type);
  }

  const kernel::Kernel& kernel_;
  TargetLowering& target_;
  LlvmBuilder b_;
  std::vector<Value*> arrays_;
  std::vector<Value*> values_;  // By id.
  std::vector<llvm::MDNode*> alias_tags_;
};

[[noreturn]] void needs_gpu() { internal_error("a GPU's instruction in a kernel for the host"); }

}  // namespace

void TargetLowering::run_microkernel(LlvmBuilder&, const kernel::Microkernel&, LlvmValues) {
  internal_error("the host's microkernel in a kernel for a GPU");
}

Value* TargetLowering::multiply(LlvmBuilder&, const Instruction&, LlvmValues) { needs_gpu(); }
Value* TargetLowering::thread_id(LlvmBuilder&) { needs_gpu(); }
void TargetLowering::barrier(LlvmBuilder&, bool) { needs_gpu(); }
Value* TargetLowering::exchange_lanes(LlvmBuilder&, Value*, int) { needs_gpu(); }
Value* TargetLowering::exp2(LlvmBuilder&, Value*) { needs_gpu(); }
void TargetLowering::atomic_add(LlvmBuilder&, Value*, Value*) { needs_gpu(); }
llvm::SyncScope::ID TargetLowering::device_scope(LlvmBuilder&) { needs_gpu(); }

void lower(const kernel::Kernel& kernel, TargetLowering& target, llvm::Module& module) {
  Lowering(kernel, target, module).run();
}

llvm::Type* register_type(LlvmBuilder& b, kernel::Type type) {
  llvm::Type* element = b.getIntNTy(8 * byte_size(type.element));
  if (type.element == ElementType::Bool) element = b.getInt1Ty();
  if (type.element == ElementType::F32) element = b.getFloatTy();
  if (type.element == ElementType::F64) element = b.getDoubleTy();
  return type.lanes == 1 ? element : llvm::FixedVectorType::get(element, type.lanes);
}

llvm::AllocaInst* stack_slot(LlvmBuilder& b, llvm::Type* type) {
  llvm::BasicBlock& entry = b.GetInsertBlock()->getParent()->getEntryBlock();
  return LlvmBuilder(&entry, entry.begin()).CreateAlloca(type);
}

// Tested at the bottom, the form that LLVM's loop passes expect.
void emit_loop(LlvmBuilder& b, Value* count, llvm::function_ref<void(Value*)> body) {
  llvm::BasicBlock* before = b.GetInsertBlock();
  llvm::BasicBlock* top = new_block(b, "loop");
  llvm::BasicBlock* after = new_block(b, "after");
  Value* zero = llvm::ConstantInt::get(count->getType(), 0);
  b.CreateCondBr(b.CreateICmpSGT(count, zero), top, after);
  continue_in(b, top);
  llvm::PHINode* counter = b.CreatePHI(count->getType(), 2);
  counter->addIncoming(zero, before);
  body(counter);
  Value* next = b.CreateAdd(counter, llvm::ConstantInt::get(count->getType(), 1), "",
                            /*HasNUW=*/true, /*HasNSW=*/true);
  counter->addIncoming(next, b.GetInsertBlock());
  b.CreateCondBr(b.CreateICmpNE(next, count), top, after);
  continue_in(b, after);
}

}  // namespace kermes::codegen
