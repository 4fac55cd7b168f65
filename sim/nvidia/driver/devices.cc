// Starting the driver, its cards, and their contexts.

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "driver/driver.h"

using stand_in::Call;
using Needs = Call::Needs;

namespace {

constexpr size_t kMemoryBytes = size_t{2} << 30;
constexpr size_t kFreeBytes = kMemoryBytes / 16 * 15;  // A real card never has all of it free.
constexpr int kMultiprocessors = 16;

std::mutex mutex;
bool is_initialised = false;

CUctx_st& card(const Call& call, CUdevice device) {
  call.require(device >= 0 && device < std::ssize(stand_in::cards()), "the device must exist");
  return stand_in::cards()[device];
}

bool can_access(const CUctx_st& card, const CUctx_st& owner) {
  return &card != &owner && card.capability / 10 == owner.capability / 10;
}

}  // namespace

// From the table of compute capabilities in the CUDA programming guide.
int CUctx_st::shared_bytes() const {
  if (capability < 80) return (capability == 75 ? 64 : 96) << 10;
  if (capability == 80 || capability == 87) return 163 << 10;
  return (capability >= 90 && capability < 120 ? 227 : 99) << 10;
}

namespace stand_in {

std::string setting(const char* name, const char* otherwise) {
  const char* value = std::getenv((std::string("STAND_IN_") + name).c_str());
  return value ? value : otherwise;
}

int version() { return std::stoi(setting("VERSION", "12010")); }

std::deque<CUctx_st>& cards() {
  static auto& all = *new std::deque<CUctx_st>;
  return all;
}

std::vector<CUcontext>& context_stack() {
  // Not destroyed with its thread, since the main one still calls the driver at exit.
  thread_local auto& stack = *new std::vector<CUcontext>;
  return stack;
}

Call::Call(Needs needs, const char* name) : lock_(mutex), name_(name) {
  static std::FILE* calls = std::fopen(setting("CALLS").c_str(), "w");
  if (calls) std::fprintf(calls, "%s\n", name);
  require(needs == Needs::Nothing || is_initialised, "cuInit must have succeeded");
  require(needs != Needs::Context || !context_stack().empty(), "a context must be current");
}

void Call::require(bool condition, const char* rule) const {
  if (condition) return;
  std::fprintf(stderr, "stand-in libcuda: %s: %s\n", name_, rule);
  std::abort();
}

}  // namespace stand_in

CUresult cuDriverGetVersion(int* version) {
  Call call(Needs::Nothing);
  *version = stand_in::version();
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  switch (error) {
#define NAME(code) \
  case code:       \
    *name = #code; \
    return CUDA_SUCCESS;
    NAME(CUDA_ERROR_OUT_OF_MEMORY)
    NAME(CUDA_ERROR_ILLEGAL_ADDRESS)
    NAME(CUDA_ERROR_MISALIGNED_ADDRESS)
    NAME(CUDA_ERROR_LAUNCH_FAILED)
    NAME(CUDA_ERROR_UNKNOWN)
#undef NAME
    default:
      *name = nullptr;
      return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  CUresult result = cuGetErrorName(error, text);
  if (result == CUDA_SUCCESS) *text = "from the stand-in";
  return result;
}

CUresult cuInit(unsigned flags) {
  Call call(Needs::Nothing);
  call.require(flags == 0, "the flags must be 0");
  if (int status = std::stoi(stand_in::setting("INIT", "0"))) return static_cast<CUresult>(status);
  if (is_initialised) return CUDA_SUCCESS;
  std::string list = stand_in::setting("CARDS", "90");
  for (size_t length = 0; !list.empty(); list.erase(0, length + 1)) {
    stand_in::cards().emplace_back().capability = std::stoi(list, &length);
  }
  is_initialised = !stand_in::cards().empty();
  return is_initialised ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDeviceGetCount(int* count) {
  Call call(Needs::Init);
  *count = static_cast<int>(stand_in::cards().size());
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  card(Call(Needs::Init), ordinal);
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  std::snprintf(name, length, "Stand-in %d", card(Call(Needs::Init), device).capability);
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  card(Call(Needs::Init), device);
  *bytes = kMemoryBytes;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  Call call(Needs::Init);
  const CUctx_st& chosen = card(call, device);
  std::map<CUdevice_attribute, int> values = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, chosen.capability / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, chosen.capability % 10},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, kMultiprocessors},
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1'500'000},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 1'000'000},
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 4096},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, chosen.shared_bytes()}};
  call.require(values.contains(attribute), "the stand-in must know the attribute");
  *value = values[attribute];
  return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int* answer, CUdevice device, CUdevice owner) {
  Call call(Needs::Init);
  *answer = can_access(card(call, device), card(call, owner));
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  Call call(Needs::Init);
  *context = &card(call, device);
  (*context)->is_retained = true;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  Call call(Needs::Init);
  call.require(context && context->is_retained, "the context must have been retained");
  stand_in::context_stack().push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  Call call;
  if (context) *context = &call.context();
  stand_in::context_stack().pop_back();
  return CUDA_SUCCESS;
}

// It gives access in one direction only.
CUresult cuCtxEnablePeerAccess(CUcontext owner, unsigned flags) {
  Call call;
  CUctx_st& context = call.context();
  call.require(flags == 0, "the flags must be 0");
  call.require(owner && owner->is_retained && owner != &context,
               "the peer must be another context");
  if (call.status() != CUDA_SUCCESS) return call.status();
  if (!can_access(context, *owner)) return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
  if (context.peers.contains(owner)) return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
  if (context.peers.size() >= std::stoul(stand_in::setting("PEERS", "8"))) {
    return CUDA_ERROR_TOO_MANY_PEERS;
  }
  context.peers.insert(owner);
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t* available, size_t* total) {
  Call call;
  if (call.status() != CUDA_SUCCESS) return call.status();
  *available = kFreeBytes - call.context().memory.bytes_in_use();
  *total = kMemoryBytes;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  Call call;
  call.require(bytes > 0, "the size must not be 0");
  if (call.status() != CUDA_SUCCESS) return call.status();
  ptx::GlobalMemory& memory = call.context().memory;
  if (memory.bytes_in_use() + bytes > kFreeBytes) return CUDA_ERROR_OUT_OF_MEMORY;
  *address = memory.allocate(bytes);
  return CUDA_SUCCESS;
}

// It need not wait for the work that uses the memory, which then faults.
CUresult cuMemFree(CUdeviceptr address) {
  Call call;
  call.synchronise();
  call.require(call.context().memory.free(address), "it must be this context's allocation");
  return call.status();
}

CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned flags) {
  Call call;
  call.require(bytes > 0 && flags < 8, "the size and the flags must be valid");
  if (call.status() != CUDA_SUCCESS) return call.status();
  *address = std::malloc(bytes);
  call.context().pinned[static_cast<char*>(*address)] = bytes;
  call.context().memory.map_host(*address, bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* address) {
  Call call;
  call.synchronise();
  call.require(call.context().pinned.erase(static_cast<char*>(address)), "it must be pinned");
  call.context().memory.unmap_host(address);
  std::free(address);
  return call.status();
}
