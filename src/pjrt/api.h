// How the C API's table is filled: each object's file defines its own calls, as C++ that may throw.
#pragma once

#include <pjrt_c_api.h>

#include <string_view>

#include "pjrt/arguments.h"
#include "pjrt/error.h"
#include "pjrt/fork.h"
#include "runtime/process/fork.h"

namespace kermes::pjrt {

inline constexpr std::string_view kPlatformName = "kermes";
const std::string& platform_version(bool deterministic);

// Sets `entry` to a function that checks the arguments, runs `Body` on them, and returns what
// either throws.
template <typename Args, typename Body>
void define(PJRT_Error* (*&entry)(Args*), Body) {
  entry = [](Args* args) noexcept -> PJRT_Error* {
    constexpr std::string_view kCall = call_name<Args>();
    try {
      if (!runtime::is_forked_child() || runs_in_forked_child(kCall)) Body{}(checked(args));
      return nullptr;
    } catch (...) {
      return current_error(kCall);
    }
  };
}

// Hands out a string or an array as a pointer and a size. Its owner keeps it alive.
template <typename Items, typename Item>
void lend(Items&& items, Item*& data, size_t& size) {
  data = items.data();
  size = items.size();
}

void define_buffer_calls(PJRT_Api& api);
void define_callback_calls(PJRT_Api& api);
void define_client_calls(PJRT_Api& api);
void define_device_calls(PJRT_Api& api);
void define_error_calls(PJRT_Api& api);
void define_event_calls(PJRT_Api& api);
void define_executable_calls(PJRT_Api& api);
void define_loaded_executable_calls(PJRT_Api& api);
void define_memory_calls(PJRT_Api& api);
void define_topology_calls(PJRT_Api& api);
void define_transfer_calls(PJRT_Api& api);
void define_unimplemented_calls(PJRT_Api& api);
void define_view_calls(PJRT_Api& api);

}  // namespace kermes::pjrt
