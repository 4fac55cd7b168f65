#include "codegen/host/compile.h"

#include <llvm/IR/Module.h>

#include "codegen/arithmetic.h"
#include "codegen/host/loader.h"
#include "codegen/host/microkernel.h"
#include "codegen/pipeline.h"
#include "support/arithmetic.h"

namespace kermes::codegen::host {
namespace {

using llvm::Value;

constexpr int64_t kCacheWayBytes = 4096;

// Prefixed, so that a kernel may be named after a function that it calls.
std::string symbol(std::string_view kernel_name) { return "kermes_" + std::string(kernel_name); }

Machine machine_of(const kernel::Cpu& cpu) {
  return {"x86_64-unknown-linux-gnu", cpu.name, cpu.features};
}

class HostTarget : public TargetLowering {
 public:
  explicit HostTarget(const kernel::Cpu& cpu) : cpu_(cpu) {}

  int64_t scratch_bytes() const { return scratch_bytes_; }

  std::vector<Value*> begin(LlvmBuilder& b, llvm::Module& module,
                            const kernel::Kernel& kernel) override {
    llvm::Type* pointer = b.getPtrTy();
    auto* type = llvm::FunctionType::get(b.getVoidTy(), {pointer, b.getInt64Ty(), pointer}, false);
    auto* function =
        llvm::Function::Create(type, llvm::Function::ExternalLinkage, symbol(kernel.name), module);
    function->setDoesNotThrow();
    b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "entry", function));

    llvm::Argument* arguments = function->getArg(0);
    llvm::Argument* scratch = function->getArg(2);
    group_ = function->getArg(1);
    arguments->setName("arguments");
    group_->setName("group");
    scratch->setName("scratch");
    llvm::ConstantRange groups(llvm::APInt(64, 0), llvm::APInt(64, std::max(kernel.groups, 1L)));
    group_->addAttr(llvm::Attribute::get(b.getContext(), llvm::Attribute::Range, groups));
    scratch->addAttr(
        llvm::Attribute::getWithAlignment(b.getContext(), llvm::Align(kScratchAlignment)));

    std::vector<Value*> arrays;
    for (const kernel::Array& array : kernel.arrays) {
      if (array.space == kernel::Space::Argument) {
        Value* slot = b.CreateConstGEP1_64(pointer, arguments, arrays.size());
        arrays.push_back(b.CreateLoad(pointer, slot, array.name));
      } else {
        arrays.push_back(b.CreatePtrAdd(scratch, b.getInt64(scratch_bytes_), array.name));
        scratch_bytes_ += round_up(array.size * byte_size(array.element), kScratchAlignment);
        // Arrays that lie a whole number of pages apart would compete for the same cache sets.
        if (array.size * byte_size(array.element) % kCacheWayBytes == 0)
          scratch_bytes_ += kScratchAlignment;
      }
    }
    return arrays;
  }

  Value* group_id(LlvmBuilder&) override { return group_; }

  // Lanes go through memory, in a loop: every call would spill the vectors anyway.
  Value* call_library(LlvmBuilder& b, const std::string& name, LlvmValues operands) override {
    llvm::Type* type = operands[0]->getType();
    if (!type->isVectorTy()) return call_scalar(b, name, operands);
    llvm::Type* element = type->getScalarType();
    llvm::SmallVector<Value*, 2> slots;
    for (Value* operand : operands) b.CreateStore(operand, slots.emplace_back(stack_slot(b, type)));
    emit_loop(b, b.getInt64(lanes_of(operands[0])), [&](Value* lane) {
      llvm::SmallVector<Value*, 2> scalars;
      for (Value* slot : slots) {
        scalars.push_back(b.CreateLoad(element, b.CreateGEP(element, slot, lane)));
      }
      Value* result = call_scalar(b, name, scalars);
      b.CreateStore(result, b.CreateGEP(element, slots[0], lane));
    });
    return b.CreateLoad(type, slots[0]);
  }

  bool uses_alignment() const override { return false; }

  F16Support f16_support() const override {
    bool has_f16c = cpu_.features.find("+f16c") != std::string::npos;
    return has_f16c ? F16Support::Conversions : F16Support::None;
  }

  void run_microkernel(LlvmBuilder& b, const kernel::Microkernel& tile,
                       LlvmValues operands) override {
    emit_microkernel(b, tile, operands);
  }

 private:
  static Value* call_scalar(LlvmBuilder& b, const std::string& name, LlvmValues operands) {
    llvm::Type* type = operands[0]->getType();
    llvm::SmallVector<llvm::Type*, 2> parameters(operands.size(), type);
    llvm::FunctionCallee callee = b.GetInsertBlock()->getModule()->getOrInsertFunction(
        type->isFloatTy() ? name + 'f' : name, llvm::FunctionType::get(type, parameters, false));
    llvm::CallInst* call = b.CreateCall(callee, operands);
    call->setDoesNotAccessMemory();  // Nothing reads errno.
    call->setDoesNotThrow();
    call->addFnAttr(llvm::Attribute::WillReturn);
    return call;
  }

  const kernel::Cpu& cpu_;
  llvm::Argument* group_ = nullptr;
  int64_t scratch_bytes_ = 0;
};

}  // namespace

Object compile(const kernel::Kernel& kernel, const kernel::Cpu& cpu, const Dump& dump) {
  HostTarget target(cpu);
  std::string object = compile_object(
      machine_of(cpu), kernel.name, [&](llvm::Module& module) { lower(kernel, target, module); },
      dump);
  if (dump) dump(Stage::Object, object);
  return {std::move(object), target.scratch_bytes()};
}

Function::Function(std::string_view object_file, std::string_view kernel_name)
    : code(load(object_file, symbol(kernel_name))), entry(reinterpret_cast<Entry>(code.get())) {}

void compile_together(std::span<const kernel::Kernel> kernels, const kernel::Cpu& cpu,
                      const Dump& dump) {
  auto write = [&](llvm::Module& module) {
    for (const kernel::Kernel& kernel : kernels) {
      HostTarget target(cpu);
      lower(kernel, target, module);
    }
  };
  dump(Stage::Object, compile_object(machine_of(cpu), "kernels", write, dump));
}

}  // namespace kermes::codegen::host
