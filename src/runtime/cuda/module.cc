#include "runtime/cuda/module.h"

#include <array>

namespace kermes::runtime::cuda {
namespace {

constexpr int64_t kSharedBytesUnasked = 48 << 10;

void compile(Context& context, const std::string& ptx, CUmodule* module) {
  std::array<char, 2048> messages{};
  std::array options = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values = {messages.data(), reinterpret_cast<void*>(messages.size() - 1)};
  CUresult result = context.attempt(&Library::cuModuleLoadDataEx, module, ptx.c_str(),
                                    options.size(), options.data(), values.data());
  switch (result) {
    case CUDA_ERROR_INVALID_PTX:
      fail(ErrorCode::Internal, "NVIDIA's driver rejects the kernel's PTX: ", messages.data());
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
      fail(ErrorCode::FailedPrecondition, "NVIDIA's driver has no compiler for PTX. Install its ",
           "libnvidia-ptxjitcompiler.so.1, or give the container the driver's compute capability");
    case CUDA_ERROR_JIT_COMPILATION_DISABLED:
      fail(ErrorCode::FailedPrecondition,
           "NVIDIA's driver may not compile PTX. Unset CUDA_DISABLE_PTX_JIT");
    default:
      check(result, "cuModuleLoadDataEx");
  }
}

}  // namespace

Module::Module(Context& context, const Cubins& cubins, const compiler::Binary& binary)
    : module_(context) {
  // The PTX itself gives the better message, and serves where another driver made the cubin.
  std::optional<std::string> cubin = cubins.of(binary.code);
  if (!cubin || context.attempt(&Library::cuModuleLoadDataEx, module_.receiver(), cubin->data(), 0,
                                nullptr, nullptr) != CUDA_SUCCESS) {
    compile(context, binary.code, module_.receiver());
  }
  KERMES_CUDA(context, cuModuleGetFunction, &shape_.func, module_.get(), binary.name.c_str());
  if (binary.scratch_bytes > kSharedBytesUnasked) {
    KERMES_CUDA(context, cuFuncSetAttribute, shape_.func,
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, binary.scratch_bytes);
  }
  shape_.gridDimX = binary.groups;
  shape_.blockDimX = binary.threads;
  shape_.gridDimY = shape_.gridDimZ = shape_.blockDimY = shape_.blockDimZ = 1;
  shape_.sharedMemBytes = binary.scratch_bytes;
}

void** point_to(std::span<void* const> arguments, std::vector<void*>& pointers) {
  pointers.clear();
  for (void* const& argument : arguments) {
    pointers.push_back(static_cast<void*>(const_cast<void**>(&argument)));
  }
  return pointers.data();
}

}  // namespace kermes::runtime::cuda
