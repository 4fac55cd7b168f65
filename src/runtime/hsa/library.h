// ROCr, AMD's HSA runtime, loaded at run time. It is loaded once, and never shut down: other
// libraries in the process may share it, and its threads outlive ours.
#pragma once

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <atomic>
#include <string>
#include <utility>

#include "support/error.h"

namespace kermes::runtime::hsa {

#define KERMES_HSA_FUNCTIONS(X)                \
  X(hsa_init)                                  \
  X(hsa_status_string)                         \
  X(hsa_system_get_info)                       \
  X(hsa_iterate_agents)                        \
  X(hsa_agent_get_info)                        \
  X(hsa_signal_create)                         \
  X(hsa_signal_destroy)                        \
  X(hsa_signal_load_scacquire)                 \
  X(hsa_signal_store_screlease)                \
  X(hsa_signal_wait_scacquire)                 \
  X(hsa_queue_create)                          \
  X(hsa_queue_destroy)                         \
  X(hsa_queue_inactivate)                      \
  X(hsa_queue_load_read_index_scacquire)       \
  X(hsa_queue_store_write_index_screlease)     \
  X(hsa_code_object_reader_create_from_memory) \
  X(hsa_code_object_reader_destroy)            \
  X(hsa_executable_create_alt)                 \
  X(hsa_executable_destroy)                    \
  X(hsa_executable_load_agent_code_object)     \
  X(hsa_executable_freeze)                     \
  X(hsa_executable_get_symbol_by_name)         \
  X(hsa_executable_symbol_get_info)            \
  X(hsa_amd_agent_iterate_memory_pools)        \
  X(hsa_amd_agent_memory_pool_get_info)        \
  X(hsa_amd_signal_create)                     \
  X(hsa_amd_pointer_info)                      \
  X(hsa_amd_agents_allow_access)               \
  X(hsa_amd_memory_pool_get_info)              \
  X(hsa_amd_memory_pool_allocate)              \
  X(hsa_amd_memory_pool_free)                  \
  X(hsa_amd_memory_async_copy)                 \
  X(hsa_amd_profiling_set_profiler_enabled)    \
  X(hsa_amd_profiling_get_dispatch_time)       \
  X(hsa_amd_register_system_event_handler)

struct Library {
  // NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator.
#define KERMES_DECLARE(name) decltype(&::name) name = nullptr;
  KERMES_HSA_FUNCTIONS(KERMES_DECLARE)
#undef KERMES_DECLARE

  std::string path;
  uint64_t ticks_per_second = 0;
  // Whether ROCr cuts small allocations from shared blocks of 2 MiB, which hides overruns.
  bool shares_blocks = true;
  // The first memory fault or reset. ROCr reports no second one, so it ends the use of every card.
  std::atomic<const Error*> fault = nullptr;
};

// Loads and starts ROCr. Throws FailedPrecondition. After one success, later calls change nothing.
void load_library(const std::string& path, bool avoid_shared_blocks);

// After load_library.
const Library& library();

std::string describe(hsa_status_t status);
void check(hsa_status_t status, const char* call);

// Calls a function of ROCr, and throws if it fails.
#define KERMES_HSA(name, ...) check(library().name(__VA_ARGS__), #name)

// Owns one of ROCr's objects.
template <typename Handle, auto Library::* kDestroy>
class Owned {
 public:
  Owned() = default;
  Owned(const Owned&) = delete;
  ~Owned() {
    if (__builtin_bit_cast(uint64_t, handle_) != 0) (library().*kDestroy)(handle_);
  }

  Handle get() const { return handle_; }
  Handle* receiver() { return &handle_; }  // For the call that creates it.
  void swap(Owned& other) noexcept { std::swap(handle_, other.handle_); }
  void leak() { handle_ = {}; }

 private:
  Handle handle_{};
};

using Signal = Owned<hsa_signal_t, &Library::hsa_signal_destroy>;
using PoolMemory = Owned<void*, &Library::hsa_amd_memory_pool_free>;

}  // namespace kermes::runtime::hsa
