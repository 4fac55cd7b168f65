#include "codegen/nvptx/compile.h"

#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>

#include "codegen/arithmetic.h"
#include "codegen/nvptx/libdevice.h"
#include "codegen/nvptx/matrix.h"
#include "codegen/nvptx/warp.h"
#include "codegen/pipeline.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace kermes::codegen::nvptx {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kSharedSpace = 3;
constexpr int64_t kSharedAlignment = kernel::kArrayAlignment;
constexpr int64_t kLargeTileBytes = 256;  // A quarter of the registers that a thread can have.

// The first version, that of CUDA 12.1, in which a kernel may take more than 512 pointers.
constexpr const char* kPtxVersion = "+ptx81";
constexpr size_t kMaxArguments = 32764 / sizeof(void*);

constexpr auto kRelaxed = llvm::AtomicOrdering::Monotonic;

int64_t padded_bytes(const kernel::Array& array) {
  return round_up(array.size * byte_size(array.element), kSharedAlignment);
}

// The most bytes that a thread has in variables at once.
int64_t variable_bytes(const kernel::Block& block) {
  int64_t own = 0, nested = 0;
  for (const auto& x : block) {
    if (x->op == kernel::Op::Variable) own += x->type.lanes * byte_size(x->type.element);
    nested = std::max({nested, variable_bytes(x->body), variable_bytes(x->otherwise)});
  }
  return own + nested;
}

class NvidiaTarget : public TargetLowering {
 public:
  explicit NvidiaTarget(const kernel::Gpu& gpu) : copies_in_background_(gpu.has_async_copies) {}

  std::vector<Value*> begin(LlvmBuilder& b, llvm::Module& module,
                            const kernel::Kernel& kernel) override {
    std::vector<llvm::Type*> parameters;
    for (const kernel::Array& array : kernel.arrays) {
      if (array.space == kernel::Space::Argument) parameters.push_back(b.getPtrTy(kGlobalSpace));
    }
    if (parameters.size() > kMaxArguments) {
      unimplemented("it has ", parameters.size(), " arrays, and NVIDIA allows ", kMaxArguments);
    }
    auto* type = llvm::FunctionType::get(b.getVoidTy(), parameters, false);
    auto* function =
        llvm::Function::Create(type, llvm::Function::ExternalLinkage, kernel.name, module);
    function->setCallingConv(llvm::CallingConv::PTX_Kernel);
    function->setDoesNotThrow();
    // The driver then uses no more registers than a block of this size can have.
    function->addFnAttr("nvvm.reqntid", cat(kernel.threads));
    // Left to itself, the driver spills from a large tile to make room for a second block.
    if (variable_bytes(kernel.body) >= kLargeTileBytes) function->addFnAttr("nvvm.minctasm", "1");
    // Plain branches, even among the many loops of a bundle: the driver sees where each one goes.
    function->addFnAttr("no-jump-tables", "true");
    // Otherwise LLVM turns masking a float's bits into `abs` and `neg`, which lose a NaN's bits.
    function->addFnAttr(llvm::Attribute::NoImplicitFloat);
    b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "entry", function));
    group_ = read_id(b, intrinsic::nvvm_read_ptx_sreg_ctaid_x, kernel.groups);
    thread_ = read_id(b, intrinsic::nvvm_read_ptx_sreg_tid_x, kernel.threads);
    warp_.emplace(b, thread_, kernel.threads);

    std::vector<Value*> arrays;
    for (int64_t offset = 0; const kernel::Array& array : kernel.arrays) {
      if (array.space == kernel::Space::Argument) {
        llvm::Argument* argument = function->getArg(arrays.size());
        // Told that nothing else reaches an array, LLVM moves its accesses past barriers.
        if (!array.written) {
          argument->addAttr(llvm::Attribute::NoAlias);
          argument->addAttr(llvm::Attribute::ReadOnly);
        }
        argument->setName(array.name);
        arrays.push_back(argument);
      } else {
        arrays.push_back(b.CreatePtrAdd(shared_memory(b, module), b.getInt64(offset)));
        offset += padded_bytes(array);
      }
    }
    return arrays;
  }

  Value* group_id(LlvmBuilder&) override { return group_; }
  Value* thread_id(LlvmBuilder&) override { return thread_; }
  F16Support f16_support() const override { return F16Support::Conversions; }

  Value* call_library(LlvmBuilder& b, const std::string& name, LlvmValues operands) override {
    llvm::Type* type = operands[0]->getType()->getScalarType();
    llvm::SmallVector<llvm::Type*, 2> parameters(operands.size(), type);
    llvm::FunctionCallee callee = b.GetInsertBlock()->getModule()->getOrInsertFunction(
        cat(kLibdevicePrefix, name, type->isFloatTy() ? "f" : ""),
        llvm::FunctionType::get(type, parameters, false));
    return from_lanes(b, lanes_of(operands[0]), [&](int lane) {
      llvm::SmallVector<Value*, 2> scalars;
      for (Value* operand : operands) scalars.push_back(lane_of(b, operand, lane));
      return b.CreateCall(callee, scalars);
    });
  }

  // It orders the block's accesses to every kind of memory.
  void barrier(LlvmBuilder& b, bool /*shared_only*/) override {
    b.CreateIntrinsic(intrinsic::nvvm_barrier_cta_sync_aligned_all, {b.getInt32(0)});
  }

  void fork(LlvmBuilder& b, const kernel::Instruction& branch, Value* condition) override {
    warp_->fork(b, branch, condition);
  }
  void leave_side() override { warp_->leave_side(); }
  Value* exchange_lanes(LlvmBuilder& b, Value* word, int lane_xor) override {
    return warp_->exchange_lanes(b, word, lane_xor);
  }

  Value* exp2(LlvmBuilder& b, Value* scalar) override {
    return b.CreateUnaryIntrinsic(llvm::Intrinsic::nvvm_ex2_approx_ftz, scalar);
  }

  void atomic_add(LlvmBuilder& b, Value* pointer, Value* value) override {
    if (value->getType()->isFloatTy()) return add_keeping_denormals(b, pointer, value);
    add_by_instruction(b, pointer, value);
  }

  llvm::SyncScope::ID device_scope(LlvmBuilder& b) override {
    return b.getContext().getOrInsertSyncScopeID("device");
  }

  Value* multiply(LlvmBuilder& b, const kernel::Instruction& matrix, LlvmValues operands) override {
    return emit_matrix(b, matrix, operands);
  }

  // Only a copy of 16 bytes can leave the first-level cache alone.
  bool start_copy(LlvmBuilder& b, Value* to, Value* from, int bytes) override {
    if (!copies_in_background_) return false;
    b.CreateIntrinsic(bytes == 16  ? intrinsic::nvvm_cp_async_cg_shared_global_16
                      : bytes == 8 ? intrinsic::nvvm_cp_async_ca_shared_global_8
                                   : intrinsic::nvvm_cp_async_ca_shared_global_4,
                      {to, from});
    return true;
  }

  void await_copies(LlvmBuilder& b) override {
    if (copies_in_background_) b.CreateIntrinsic(intrinsic::nvvm_cp_async_wait_all, {});
  }

 private:
  static Value* read_id(LlvmBuilder& b, intrinsic::ID id, int64_t count) {
    KERMES_CHECK(count <= INT32_MAX);
    llvm::CallInst* call = b.CreateIntrinsic(id, {});
    call->addRangeRetAttr({llvm::APInt(32, 0), llvm::APInt(32, std::max(count, 1L))});
    return call;
  }

  // Its size is given at the launch: what a kernel declares may not exceed 48 KiB.
  static Value* shared_memory(LlvmBuilder& b, llvm::Module& module) {
    constexpr const char* kName = "shared_arrays";
    if (Value* known = module.getNamedGlobal(kName)) return known;
    auto* variable =
        new llvm::GlobalVariable(module, llvm::ArrayType::get(b.getInt8Ty(), 0),
                                 /*isConstant=*/false, llvm::GlobalValue::ExternalLinkage, nullptr,
                                 kName, nullptr, llvm::GlobalValue::NotThreadLocal, kSharedSpace);
    variable->setAlignment(llvm::Align(kSharedAlignment));
    return variable;
  }

  void add_by_instruction(LlvmBuilder& b, Value* pointer, Value* value) {
    using llvm::AtomicRMWInst;
    auto op = value->getType()->isIntegerTy() ? AtomicRMWInst::Add : AtomicRMWInst::FAdd;
    b.CreateAtomicRMW(op, pointer, value, {}, kRelaxed, device_scope(b));
  }

  // The instruction for F32 flushes denormals. That cannot show if the addend is at least 2^-101:
  // a denormal is then lost in the rounding, and no difference is as small as one. Smaller addends
  // take a loop, which zeros leave after one read.
  void add_keeping_denormals(LlvmBuilder& b, Value* pointer, Value* value) {
    auto block = [&](const char* name) {
      return llvm::BasicBlock::Create(b.getContext(), name, b.GetInsertBlock()->getParent());
    };
    auto *usual = block("usual"), *tiny = block("tiny"), *swap = block("swap");
    auto* added = block("added");
    Value* size = b.CreateUnaryIntrinsic(intrinsic::fabs, value);
    b.CreateCondBr(b.CreateFCmpOLT(size, llvm::ConstantFP::get(value->getType(), 0x1p-101)), tiny,
                   usual);

    b.SetInsertPoint(usual);
    add_by_instruction(b, pointer, value);
    b.CreateBr(added);

    b.SetInsertPoint(tiny);
    llvm::LoadInst* seen = b.CreateLoad(b.getInt32Ty(), pointer);
    seen->setAtomic(kRelaxed, device_scope(b));
    Value* sum = b.CreateFAdd(b.CreateBitCast(seen, value->getType()), value);
    sum = b.CreateBitCast(sum, seen->getType());
    b.CreateCondBr(b.CreateICmpEQ(sum, seen), added, swap);

    b.SetInsertPoint(swap);
    Value* outcome =
        b.CreateAtomicCmpXchg(pointer, seen, sum, {}, kRelaxed, kRelaxed, device_scope(b));
    b.CreateCondBr(b.CreateExtractValue(outcome, 1), added, tiny);
    b.SetInsertPoint(added);
  }

  const bool copies_in_background_;
  Value* group_ = nullptr;
  Value* thread_ = nullptr;
  std::optional<Warp> warp_;
};

// LLVM gives every float operation its rounding, which forbids the driver to fuse it with another.
std::string make_module(const std::string& name, std::span<const kernel::Kernel> kernels,
                        const kernel::Gpu& gpu, const Dump& dump) {
  auto write = [&](llvm::Module& module) {
    for (const kernel::Kernel& kernel : kernels) {
      if (shared_bytes(kernel) > gpu.shared_bytes) {
        fail(ErrorCode::ResourceExhausted, "it needs ", shared_bytes(kernel),
             " bytes of shared memory, and the card has ", gpu.shared_bytes);
      }
      NvidiaTarget target(gpu);
      lower(kernel, target, module);
    }
    link_libdevice(module, gpu.name);
  };
  std::string ptx =
      compile_object({"nvptx64-nvidia-cuda", gpu.name, kPtxVersion}, name, write, dump);
  if (dump) dump(Stage::Object, ptx);
  return ptx;
}

}  // namespace

std::string compile(const kernel::Kernel& kernel, const kernel::Gpu& gpu, const Dump& dump) {
  return make_module(kernel.name, {&kernel, 1}, gpu, dump);
}

void compile_together(std::span<const kernel::Kernel> kernels, const kernel::Gpu& gpu,
                      const Dump& dump) {
  make_module("kernels", kernels, gpu, dump);
}

int64_t shared_bytes(const kernel::Kernel& kernel) {
  int64_t bytes = 0;
  for (const kernel::Array& array : kernel.arrays) {
    if (array.space == kernel::Space::Shared) bytes += padded_bytes(array);
  }
  return bytes;
}

}  // namespace kermes::codegen::nvptx
