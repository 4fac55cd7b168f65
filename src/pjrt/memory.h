// A memory space. Each device has one of each kind, which no other device addresses.
#pragma once

#include <pjrt_c_api.h>

#include <array>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "runtime/device.h"

namespace kermes::pjrt {

// jaxlib assumes these names. The first is the default, and the one that programs work in.
inline constexpr std::array<std::string_view, 3> kMemoryKinds = {"device", "pinned_host",
                                                                 "unpinned_host"};

int find_memory_kind(std::string_view name);  // Throws InvalidArgument if there is none.

class Memory : public PJRT_Memory {
 public:
  Memory(PJRT_Device& device, int kind);
  Memory(const Memory&) = delete;

  static Memory& of(PJRT_Memory* memory) { return *static_cast<Memory*>(memory); }

  // What holds its arrays: the device, or for a GPU's host memory, the host.
  runtime::Device& store() const;
  bool is_off_device() const;

  PJRT_Device* const device;
  const int kind, id;
  const std::string name;

 private:
  static const PJRT_Memory_FunctionTable kFunctions;

  std::mutex mutex_;
  std::map<const void*, std::shared_ptr<void>> user_data_;
};

}  // namespace kermes::pjrt
