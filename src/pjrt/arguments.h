// Checks on what a C caller passes, who may be in any language and on any version of the header.
#pragma once

#include <pjrt_c_api.h>

#include <source_location>
#include <span>
#include <string_view>

#include "support/error.h"

namespace kermes::pjrt {

// An argument that breaks the C API's own rules. The boundary puts the call's name in front.
struct Misuse : Error {
  explicit Misuse(const std::string& message) : Error(ErrorCode::InvalidArgument, message) {}
};

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void misuse(const Parts&... parts) {
  throw Misuse(cat(parts...));
}

[[noreturn]] void throw_null(std::string_view name);
[[noreturn]] void throw_null_list(std::string_view name, size_t size);
[[noreturn]] void throw_too_small(std::string_view name, size_t size, size_t whole);

template <typename T>
T& required(T* pointer, std::string_view name) {
  if (!pointer) throw_null(name);
  return *pointer;
}

// An empty list or text may be null.
template <typename T>
std::span<T> list(T* items, size_t size, std::string_view name) {
  if (!items && size != 0) throw_null_list(name, size);
  return {items, size};
}

inline std::string_view text(const char* characters, size_t size, std::string_view name) {
  return {list(characters, size, name).data(), size};
}

// Structs only grow. A newer caller's has fields that Kermes never touches, and an older one's
// ends early: this is the least that it may state, which is what version 0.54 of the header did.
// Padding at the end does not count.
template <typename Args>
constexpr size_t kLeastSize = sizeof(Args) - alignof(Args) + 1;

#define KERMES_ONCE_ENDED_AT(Args, field) \
  template <>                             \
  inline constexpr size_t kLeastSize<Args> = PJRT_STRUCT_SIZE(Args, field)
KERMES_ONCE_ENDED_AT(PJRT_Client_Create_Args, client);
KERMES_ONCE_ENDED_AT(PJRT_Client_CreateViewOfDeviceBuffer_Args, buffer);
KERMES_ONCE_ENDED_AT(PJRT_Client_CreateErrorBuffer_Args, buffer);
KERMES_ONCE_ENDED_AT(PJRT_Device_MemoryStats_Args, peak_pool_bytes_is_set);
KERMES_ONCE_ENDED_AT(PJRT_Device_PoisonExecution_Args, poisoned);
KERMES_ONCE_ENDED_AT(PJRT_Executable_DeserializeAndLoad_Args, loaded_executable);
KERMES_ONCE_ENDED_AT(PJRT_Executable_GetCompiledMemoryStats_Args, host_temp_size_in_bytes);
KERMES_ONCE_ENDED_AT(PJRT_ExecuteOptions, num_non_donatable_input_indices);
// It has always had num_attributes too, but older headers left that out of its size.
KERMES_ONCE_ENDED_AT(PJRT_Plugin_Attributes_Args, attributes);
#undef KERMES_ONCE_ENDED_AT

// Whether the caller's version of a struct has a field that was added later.
template <typename Args, typename Field>
bool has(const Args& args, Field Args::* field) {
  auto offset =
      reinterpret_cast<const char*>(&(args.*field)) - reinterpret_cast<const char*>(&args);
  return offset < args.struct_size;
}

template <typename Args>
void check_size(const Args& args, std::string_view name) {
  if (args.struct_size < kLeastSize<Args>) throw_too_small(name, args.struct_size, sizeof(Args));
}

// "PJRT_Client_Create" for PJRT_Client_Create_Args, from the compiler's name for this function.
template <typename Args>
constexpr std::string_view call_name() {
  std::string_view name = std::source_location::current().function_name();
  name.remove_prefix(name.find("PJRT_"));
  return name.substr(0, name.find("_Args"));
}

// A call's first field is the object that it acts on, which only the Destroy calls allow to be
// null.
template <typename Args>
void check_subject(const Args& args) {
  [[maybe_unused]] constexpr size_t kFirst = sizeof args.struct_size + sizeof(void*);
#define KERMES_SUBJECT(field)                                               \
  if constexpr (requires { args.field; }) {                                 \
    if (offsetof(Args, field) == kFirst && !args.field) throw_null(#field); \
  }
  if constexpr (!call_name<Args>().ends_with("_Destroy") &&
                !call_name<Args>().ends_with("_Create")) {
    KERMES_SUBJECT(buffer)
    KERMES_SUBJECT(client)
    KERMES_SUBJECT(device)
    KERMES_SUBJECT(device_description)
    KERMES_SUBJECT(error)
    KERMES_SUBJECT(event)
    KERMES_SUBJECT(executable)
    KERMES_SUBJECT(loaded_executable)
    KERMES_SUBJECT(memory)
    KERMES_SUBJECT(src)
    KERMES_SUBJECT(stream)
    KERMES_SUBJECT(topology)
    KERMES_SUBJECT(transfer_manager)
  }
#undef KERMES_SUBJECT
}

// What is true of every call's arguments.
template <typename Args>
Args& checked(Args* args) {
  check_size(required(args, "args"), "args");
  check_subject(*args);
  return *args;
}

}  // namespace kermes::pjrt
