#include "codegen/amdgpu/compile.h"

#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/Module.h>

#include "codegen/amdgpu/linker.h"
#include "codegen/amdgpu/matrix.h"
#include "codegen/amdgpu/ocml.h"
#include "codegen/arithmetic.h"
#include "codegen/pipeline.h"
#include "support/error.h"

namespace kermes::codegen::amdgpu {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kSharedSpace = 3;
constexpr int kCodeObjectVersion = 500;  // The newest that every supported ROCr loads.

// LLVM asks the runtime for each of these unless the kernel says that it has no use for it.
constexpr const char* kUnusedInputs[] = {
    "cluster-id-x",  "cluster-id-y",   "cluster-id-z",       "completion-action",
    "default-queue", "dispatch-id",    "dispatch-ptr",       "flat-scratch-init",
    "heap-ptr",      "hostcall-ptr",   "implicitarg-ptr",    "lds-kernel-id",
    "queue-ptr",     "workgroup-id-y", "multigrid-sync-arg", "workgroup-id-z",
    "workitem-id-y", "workitem-id-z"};

// The DPP control with which each lane reads lane ^ `lane_xor`, if there is one.
std::optional<int> dpp_control(int lane_xor, bool has_row_xor) {
  constexpr int kSameInQuad = 0b11'10'01'00, kRotateRow = 0x120, kXorInRow = 0x160;
  if (lane_xor < 4) return kSameInQuad ^ lane_xor * 0b01'01'01'01;
  if (lane_xor < 16 && has_row_xor) return kXorInRow + lane_xor;
  if (lane_xor == 8) return kRotateRow + 8;
  return std::nullopt;
}

class AmdTarget : public TargetLowering {
 public:
  explicit AmdTarget(const kernel::Gpu& gpu) : gpu_(gpu) {}

  std::vector<Value*> begin(LlvmBuilder& b, llvm::Module& module,
                            const kernel::Kernel& kernel) override {
    std::vector<llvm::Type*> parameters;
    for (const kernel::Array& array : kernel.arrays) {
      if (array.space == kernel::Space::Argument) parameters.push_back(b.getPtrTy(kGlobalSpace));
    }
    auto* type = llvm::FunctionType::get(b.getVoidTy(), parameters, false);
    auto* function =
        llvm::Function::Create(type, llvm::Function::ExternalLinkage, kernel.name, module);
    function->setCallingConv(llvm::CallingConv::AMDGPU_KERNEL);
    function->setVisibility(llvm::Function::ProtectedVisibility);
    function->setDoesNotThrow();
    function->addFnAttr("amdgpu-flat-work-group-size", cat(kernel.threads, ',', kernel.threads));
    function->addFnAttr("uniform-work-group-size", "true");
    for (const char* input : kUnusedInputs) function->addFnAttr(cat("amdgpu-no-", input));
    b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "entry", function));
    group_ = read_id(b, intrinsic::amdgcn_workgroup_id_x, kernel.groups);
    thread_ = read_id(b, intrinsic::amdgcn_workitem_id_x, kernel.threads);

    std::vector<Value*> arrays;
    for (const kernel::Array& array : kernel.arrays) {
      if (array.space == kernel::Space::Argument) {
        llvm::Argument* argument = function->getArg(arrays.size());
        argument->addAttr(llvm::Attribute::NoAlias);
        if (!array.written) argument->addAttr(llvm::Attribute::ReadOnly);
        arrays.push_back(argument);
      } else {
        arrays.push_back(shared_memory(b, module, array.size * byte_size(array.element)));
      }
      arrays.back()->setName(array.name);
    }
    return arrays;
  }

  Value* group_id(LlvmBuilder&) override { return group_; }
  Value* thread_id(LlvmBuilder&) override { return thread_; }
  F16Support f16_support() const override { return F16Support::Arithmetic; }

  Value* call_library(LlvmBuilder& b, const std::string& name, LlvmValues operands) override {
    llvm::Type* type = operands[0]->getType()->getScalarType();
    llvm::SmallVector<llvm::Type*, 2> parameters(operands.size(), type);
    llvm::FunctionCallee callee = b.GetInsertBlock()->getModule()->getOrInsertFunction(
        cat(kOcmlPrefix, name, "_f", type->getScalarSizeInBits()),
        llvm::FunctionType::get(type, parameters, false));
    Value* result = from_lanes(b, lanes_of(operands[0]), [&](int lane) {
      llvm::SmallVector<Value*, 2> scalars;
      for (Value* operand : operands) scalars.push_back(lane_of(b, operand, lane));
      return b.CreateCall(callee, scalars);
    });
    if (name != "expm1" && name != "log1p") return result;
    // ocml gives these two +0 for -0.
    Value* zero = llvm::Constant::getNullValue(result->getType());
    return b.CreateSelect(b.CreateFCmpOEQ(operands[0], zero), operands[0], result);
  }

  void barrier(LlvmBuilder& b, bool shared_only) override {
    order_memory(b, llvm::AtomicOrdering::Release, shared_only);
    b.CreateIntrinsic(intrinsic::amdgcn_s_barrier, {});
    order_memory(b, llvm::AtomicOrdering::Acquire, shared_only);
  }

  // By the cheapest way that reaches: a modifier of the instruction that reads the value, an
  // instruction of its own, or the shared memory's crossbar, with a fixed pattern or an address.
  Value* exchange_lanes(LlvmBuilder& b, Value* word, int lane_xor) override {
    Value* unused = llvm::PoisonValue::get(word->getType());
    if (std::optional<int> control = dpp_control(lane_xor, gpu_.has_row_xor)) {
      Value* all = b.getInt32(0xf);  // Rows, and banks within them.
      return b.CreateIntrinsic(word->getType(), intrinsic::amdgcn_update_dpp,
                               {unused, word, b.getInt32(*control), all, all, b.getTrue()});
    }
    if (gpu_.has_row_xor) {
      const uint64_t picks = 0xfedcba9876543210 ^ 0x1111111111111111U * (lane_xor % 16);
      return b.CreateIntrinsic(word->getType(), intrinsic::amdgcn_permlanex16,
                               {unused, word, b.getInt32(static_cast<uint32_t>(picks)),
                                b.getInt32(picks >> 32), b.getFalse(), b.getTrue()});
    }
    if (lane_xor < 32) {
      constexpr int kKeepAll = 31;  // The pattern's masks are for and, or and xor.
      return b.CreateIntrinsic(intrinsic::amdgcn_ds_swizzle,
                               {word, b.getInt32(kKeepAll | lane_xor << 10)});
    }
    Value* lane = b.CreateXor(b.CreateAnd(thread_, gpu_.wave_size - 1), lane_xor);
    return b.CreateIntrinsic(intrinsic::amdgcn_ds_bpermute, {b.CreateShl(lane, 2), word});
  }

  Value* exp2(LlvmBuilder& b, Value* scalar) override {
    return b.CreateUnaryIntrinsic(intrinsic::amdgcn_exp2, scalar);
  }

  void atomic_add(LlvmBuilder& b, Value* pointer, Value* value) override {
    using llvm::AtomicRMWInst;
    auto op = value->getType()->isIntegerTy() ? AtomicRMWInst::Add : AtomicRMWInst::FAdd;
    // Buffers are coarse-grained and on this card. Unless told so, LLVM writes a retry loop.
    b.CreateAtomicRMW(op, pointer, value, {}, llvm::AtomicOrdering::Monotonic, device_scope(b))
        ->setMetadata("amdgpu.no.fine.grained.memory", llvm::MDNode::get(b.getContext(), {}));
  }

  llvm::SyncScope::ID device_scope(LlvmBuilder& b) override {
    return b.getContext().getOrInsertSyncScopeID("agent");
  }

  Value* multiply(LlvmBuilder& b, const kernel::Instruction& matrix, LlvmValues operands) override {
    // From CDNA2 on, sums may be in ordinary registers. Unless told so, LLVM sets half of the
    // register file aside for them, and spills from the other half.
    if (!gpu_.sums_need_agprs) b.GetInsertBlock()->getParent()->addFnAttr("amdgpu-agpr-alloc", "0");
    return emit_matrix(b, matrix, operands);
  }

  void fence(LlvmBuilder& b) override {
    // Scalar instructions alone may cross: any other might take a wait for a load with it.
    constexpr int kFreeToCross = 0x4;
    b.CreateIntrinsic(intrinsic::amdgcn_sched_barrier, {b.getInt32(kFreeToCross)});
  }

 private:
  static Value* read_id(LlvmBuilder& b, intrinsic::ID id, int64_t count) {
    KERMES_CHECK(count <= UINT32_MAX);
    llvm::CallInst* call = b.CreateIntrinsic(id, {});
    call->addRangeRetAttr({llvm::APInt(32, 0), llvm::APInt(32, std::max(count, 1L))});
    return call;
  }

  static Value* shared_memory(LlvmBuilder& b, llvm::Module& module, int64_t bytes) {
    auto* type = llvm::ArrayType::get(b.getInt8Ty(), bytes);
    auto* variable = new llvm::GlobalVariable(
        module, type, /*isConstant=*/false, llvm::GlobalValue::InternalLinkage,
        llvm::PoisonValue::get(type), "", nullptr, llvm::GlobalValue::NotThreadLocal, kSharedSpace);
    variable->setAlignment(llvm::Align(16));
    return variable;
  }

  // Leaving global memory out lets loads of the next tile stay in flight across a barrier.
  static void order_memory(LlvmBuilder& b, llvm::AtomicOrdering ordering, bool shared_only) {
    llvm::LLVMContext& context = b.getContext();
    llvm::Instruction* fence = b.CreateFence(ordering, context.getOrInsertSyncScopeID("workgroup"));
    if (!shared_only) return;
    llvm::Metadata* local[] = {llvm::MDString::get(context, "amdgpu-synchronize-as"),
                               llvm::MDString::get(context, "local")};
    fence->setMetadata(llvm::LLVMContext::MD_mmra, llvm::MDNode::get(context, local));
  }

  const kernel::Gpu& gpu_;
  Value* group_ = nullptr;
  Value* thread_ = nullptr;
};

// LLVM 22 packs two 16-bit values in a register on RDNA3. Triton turned that off after irregular
// wrong results on real cards, and the simulator knows nothing of the hazards that it brings.
std::string features(const kernel::Gpu& gpu) {
  return cat("+wavefrontsize", gpu.wave_size, ",-real-true16");
}

std::string make_code_object(const std::string& name, std::span<const kernel::Kernel> kernels,
                             const kernel::Gpu& gpu, const Dump& dump) {
  auto write = [&](llvm::Module& module) {
    module.addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version", kCodeObjectVersion);
    for (const kernel::Kernel& kernel : kernels) {
      AmdTarget target(gpu);
      lower(kernel, target, module);
    }
    link_ocml(module, gpu.name);
  };
  Machine machine{"amdgcn-amd-amdhsa", gpu.name, features(gpu)};
  std::string code_object = link(compile_object(machine, name, write, dump));
  if (dump) dump(Stage::Object, code_object);
  return code_object;
}

}  // namespace

std::string compile(const kernel::Kernel& kernel, const kernel::Gpu& gpu, const Dump& dump) {
  return make_code_object(kernel.name, {&kernel, 1}, gpu, dump);
}

void compile_together(std::span<const kernel::Kernel> kernels, const kernel::Gpu& gpu,
                      const Dump& dump) {
  make_code_object("kernels", kernels, gpu, dump);
}

}  // namespace kermes::codegen::amdgpu
