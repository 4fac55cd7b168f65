#include "runtime/hsa/library.h"

#include <dlfcn.h>

#include <array>
#include <charconv>
#include <cstdlib>
#include <mutex>

#include "runtime/hsa/library_choice.h"

namespace kermes::runtime::hsa {
namespace {

Library& instance() {
  static auto* library = new Library;
  return *library;
}

void* open_library(const std::string& path) {
  if (void* loaded = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return loaded;
  fail(ErrorCode::FailedPrecondition, "cannot load AMD's runtime: ", dlerror());
}

template <typename Function>
void resolve(void* handle, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(handle, name));
  if (function) return;
  fail(ErrorCode::FailedPrecondition, "cannot use AMD's runtime: ", dlerror(),
       ", so it is not a libhsa-runtime64 of ROCm 5 or later");
}

// ROCr takes this setting from the environment alone, and only when it first starts.
hsa_status_t start(Library& library, bool avoid_shared_blocks) {
  constexpr const char* kVariable = "HSA_DISABLE_FRAGMENT_ALLOCATOR";
  uint16_t version = 0;
  bool running =
      library.hsa_system_get_info(HSA_SYSTEM_INFO_VERSION_MAJOR, &version) == HSA_STATUS_SUCCESS;
  if (!avoid_shared_blocks || running || std::getenv(kVariable)) return library.hsa_init();
  setenv(kVariable, "1", 1);
  hsa_status_t status = library.hsa_init();
  unsetenv(kVariable);
  library.shares_blocks = status != HSA_STATUS_SUCCESS;
  return status;
}

std::string hexadecimal(uint64_t number) {
  std::array<char, 16> digits{};
  char* end = std::to_chars(digits.begin(), digits.end(), number, 16).ptr;
  return cat("0x", std::string_view(digits.data(), end));
}

// Without a handler that reports success, ROCr aborts the process.
hsa_status_t on_system_event(const hsa_amd_event_t* event, void* /*data*/) {
  std::string what, advice;
  if (event->event_type == HSA_AMD_GPU_MEMORY_FAULT_EVENT) {
    what = cat("a memory fault at address ", hexadecimal(event->memory_fault.virtual_address),
               " (reason ", hexadecimal(event->memory_fault.fault_reason_mask), ')');
    advice = "Run again with KERMES_ALLOCATOR=platform and KERMES_LOG=debug, and report it";
  } else if (event->event_type == HSA_AMD_GPU_HW_EXCEPTION_EVENT) {
    bool ecc = event->hw_exception.reset_cause & HSA_AMD_HW_EXCEPTION_CAUSE_ECC;
    what = cat("that a card was lost: it was reset after ", ecc ? "an ECC error" : "a hang");
    advice = "Run `sudo dmesg | grep amdgpu` for the cause";
  } else {
    return HSA_STATUS_SUCCESS;  // The call that caused it fails too.
  }
  if (!instance().fault) {
    instance().fault = new Error(ErrorCode::DeviceFault,
                                 cat("device: the driver reports ", what,
                                     ". No card can be used again in this process. ", advice));
  }
  return HSA_STATUS_SUCCESS;
}

}  // namespace

void load_library(const std::string& path, bool avoid_shared_blocks) {
  static std::mutex mutex;
  std::lock_guard lock(mutex);
  Library& loaded = instance();
  if (!loaded.path.empty()) return;

  void* handle = open_library(path);
#define KERMES_RESOLVE(name) resolve(handle, #name, loaded.name);
  KERMES_HSA_FUNCTIONS(KERMES_RESOLVE)
#undef KERMES_RESOLVE
  std::string file = file_of(reinterpret_cast<const void*>(loaded.hsa_init));

  if (hsa_status_t status = start(loaded, avoid_shared_blocks); status != HSA_STATUS_SUCCESS) {
    fail(ErrorCode::FailedPrecondition, "AMD's runtime (", file,
         ") did not start: ", describe(status));
  }
  KERMES_HSA(hsa_system_get_info, HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &loaded.ticks_per_second);
  KERMES_HSA(hsa_amd_register_system_event_handler, on_system_event, nullptr);
  loaded.path = file;
}

const Library& library() { return instance(); }

std::string describe(hsa_status_t status) {
  const char* text = nullptr;
  if (library().hsa_status_string(status, &text) == HSA_STATUS_SUCCESS && text) return text;
  return cat("status ", hexadecimal(status));
}

void check(hsa_status_t status, const char* call) {
  if (status == HSA_STATUS_SUCCESS) return;
  bool exhausted = status == HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  fail(exhausted ? ErrorCode::ResourceExhausted : ErrorCode::DeviceFault, call, ": ",
       describe(status));
}

}  // namespace kermes::runtime::hsa
