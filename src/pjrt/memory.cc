#include "pjrt/memory.h"

#include <algorithm>

#include "pjrt/api.h"
#include "pjrt/device.h"

bool PJRT_Memory::is_off_device() const { return kind != 0 && !device->local().info().is_host; }

kermes::runtime::Device& PJRT_Memory::store() const {
  return is_off_device() ? device->host() : device->local();
}

namespace kermes::pjrt {

int find_memory_kind(std::string_view name) {
  const auto* found = std::ranges::find(kMemoryKinds, name);
  if (found == kMemoryKinds.end()) {
    invalid_argument("There is no memory kind ", name, "; the kinds are ", join(kMemoryKinds));
  }
  return found - kMemoryKinds.begin();
}

void define_memory_calls(PJRT_Api& api) {
  define(api.PJRT_Memory_Id, [](auto& args) { args.id = args.memory->id; });
  define(api.PJRT_Memory_Kind,
         [](auto& args) { lend(kMemoryKinds[args.memory->kind], args.kind, args.kind_size); });
  define(api.PJRT_Memory_Kind_Id, [](auto& args) { args.kind_id = args.memory->kind; });
  define(api.PJRT_Memory_DebugString,
         [](auto& args) { lend(args.memory->name, args.debug_string, args.debug_string_size); });
  define(api.PJRT_Memory_ToString,
         [](auto& args) { lend(args.memory->name, args.to_string, args.to_string_size); });
  define(api.PJRT_Memory_AddressableByDevices, [](auto& args) {
    args.devices = &args.memory->device;
    args.num_devices = 1;
  });
}

}  // namespace kermes::pjrt
