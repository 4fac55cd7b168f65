#include "runtime/cuda/context.h"

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>

namespace kermes::runtime::cuda {
namespace {

// The errors after which, by NVIDIA's account, the process must be started again.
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

bool Context::is_peer_of(const Context& other) const {
  if (&other == this) return true;
  static std::mutex mutex;
  static auto& answers = *new std::map<std::pair<CUdevice, CUdevice>, bool>;
  std::lock_guard lock(mutex);
  auto [answer, is_new] = answers.try_emplace(std::minmax(device_, other.device_));
  if (is_new) {
    answer->second =
        !failure() && !other.failure() && gain_access_to(other) && other.gain_access_to(*this);
  }
  return answer->second;
}

// A card has only so many peers, and another library in the process may have asked first.
bool Context::gain_access_to(const Context& owner) const {
  int is_possible = 0;
  cuda_.cuDeviceCanAccessPeer(&is_possible, device_, owner.device_);
  if (!is_possible) return false;
  CUresult result = enter(&Library::cuCtxEnablePeerAccess, owner.handle_, 0);
  return result == CUDA_SUCCESS || result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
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
