#include "runtime/cuda/context.h"

#include <map>
#include <memory>
#include <mutex>

namespace kermes::runtime::cuda {
namespace {

// Those after which, by NVIDIA's account, the process must be started again.
bool is_fatal(CUresult result) {
  switch (result) {
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
      return true;
    default:
      return false;
  }
}

}  // namespace

Context& Context::of(CUdevice device) {
  static std::mutex mutex;
  static auto& contexts = *new std::map<CUdevice, Context*>;
  std::lock_guard lock(mutex);
  Context*& context = contexts[device];
  if (!context) context = new Context(device);
  return *context;
}

Context::Context(CUdevice device) : device_(device) {
  check(cuda_.cuDevicePrimaryCtxRetain(&handle_, device), "cuDevicePrimaryCtxRetain");
}

CUresult Context::unless_fatal(CUresult result) {
  if (!is_fatal(result)) return result;
  record(Error(ErrorCode::DeviceFault,
               cat("device: NVIDIA card ", device_,
                   " stopped, and cannot be used again in this process: ", describe(result))));
  throw Error(*failure());
}

void Context::record(const Error& error) {
  auto first = std::make_unique<const Error>(error);
  if (const Error* none = nullptr; failure_.compare_exchange_strong(none, first.get())) {
    std::ignore = first.release();
  }
}

void Context::throw_if_failed() const {
  if (const Error* error = failure()) throw Error(*error);
}

void check(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  bool exhausted =
      result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
  fail(exhausted ? ErrorCode::ResourceExhausted : ErrorCode::DeviceFault, call, ": ",
       describe(result));
}

}  // namespace kermes::runtime::cuda
