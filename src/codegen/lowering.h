// The kernel IR to LLVM IR, shared by every back end. In registers a Bool is an i1, and an F16 or
// BF16 is the i16 of its bits.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "kernel/kernel.h"

namespace kermes::codegen {

using LlvmBuilder = llvm::IRBuilder<>;
using LlvmValues = llvm::ArrayRef<llvm::Value*>;

enum class F16Support { None, Conversions, Arithmetic };

// What differs between processors. Each method writes at the builder's position.
class TargetLowering {
 public:
  virtual ~TargetLowering() = default;

  // Adds the kernel's function to `module` and leaves `b` in it. Returns each array's address.
  virtual std::vector<llvm::Value*> begin(LlvmBuilder& b, llvm::Module& module,
                                          const kernel::Kernel& kernel) = 0;
  virtual llvm::Value* group_id(LlvmBuilder& b) = 0;
  // The function that C names `name` for doubles, of floats or doubles, in any number of lanes.
  virtual llvm::Value* call_library(LlvmBuilder& b, const std::string& name,
                                    LlvmValues operands) = 0;
  virtual F16Support f16_support() const = 0;
  // Whether it gains by knowing that a vector is aligned to more than its element.
  virtual bool uses_alignment() const { return true; }

  // The host only.
  virtual void run_microkernel(LlvmBuilder& b, const kernel::Microkernel& tile,
                               LlvmValues operands);

  // GPUs only.
  virtual llvm::Value* multiply(LlvmBuilder& b, const kernel::Instruction& matrix,
                                LlvmValues operands);
  virtual llvm::Value* thread_id(LlvmBuilder& b);
  virtual void barrier(LlvmBuilder& b, bool shared_only);
  virtual llvm::Value* exchange_lanes(LlvmBuilder& b, llvm::Value* word, int lane_xor);
  virtual llvm::Value* exp2(LlvmBuilder& b, llvm::Value* scalar);
  virtual void atomic_add(LlvmBuilder& b, llvm::Value* pointer, llvm::Value* value);
  virtual llvm::SyncScope::ID device_scope(LlvmBuilder& b);
  // For a target that must know which lanes of a wave are running. The first is called before each
  // If, and the second after each of its two sides.
  virtual void fork(LlvmBuilder& /*b*/, const kernel::Instruction& /*branch*/,
                    llvm::Value* /*condition*/) {}
  virtual void leave_side() {}
  // Starts a Copy of `bytes`. If this returns false, an ordinary store is written instead.
  virtual bool start_copy(LlvmBuilder&, llvm::Value* /*to*/, llvm::Value* /*from*/, int /*bytes*/) {
    return false;
  }
  virtual void await_copies(LlvmBuilder&) {}
  virtual void fence(LlvmBuilder&) {}
};

void lower(const kernel::Kernel& kernel, TargetLowering& target, llvm::Module& module);

llvm::Type* register_type(LlvmBuilder& b, kernel::Type type);
// A slot in the function's frame, made once however deep in loops `b` is.
llvm::AllocaInst* stack_slot(LlvmBuilder& b, llvm::Type* type);
// Runs `body` `count` times, perhaps none, with a counter from 0.
void emit_loop(LlvmBuilder& b, llvm::Value* count, llvm::function_ref<void(llvm::Value*)> body);

}  // namespace kermes::codegen
