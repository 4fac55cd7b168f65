#include "pjrt/memory.h"

#include <algorithm>

#include "pjrt/api.h"
#include "pjrt/device.h"

namespace kermes::pjrt {

constexpr PJRT_Memory_FunctionTable Memory::kFunctions{
    .struct_size = PJRT_Memory_FunctionTable_STRUCT_SIZE,
    .instance_struct_size = PJRT_Memory_STRUCT_SIZE,
    .get_user_data =
        [](PJRT_Memory* memory, const void* key) {
          std::lock_guard lock(of(memory).mutex_);
          return of(memory).user_data_[key].get();
        },
    .set_user_data =
        [](PJRT_Memory* memory, const void* key, void* data, void (*destroy)(void*)) {
          std::shared_ptr<void> owner(data, destroy ? destroy : +[](void*) {});
          std::lock_guard lock(of(memory).mutex_);
          of(memory).user_data_[key].swap(owner);
        }};

Memory::Memory(PJRT_Device& device, int kind)
    : PJRT_Memory{&kFunctions},
      device(&device),
      kind(kind),
      id(device.description.id * static_cast<int>(kMemoryKinds.size()) + kind),
      name(cat("KermesMemory(device=", device.description.id, ", kind=", kMemoryKinds[kind], ")")) {
}

bool Memory::is_off_device() const { return kind != 0 && !device->local().info().is_host; }

runtime::Device& Memory::store() const {
  return is_off_device() ? device->host(kMemoryKinds[kind] == "pinned_host") : device->local();
}

int find_memory_kind(std::string_view name) {
  const auto* found = std::ranges::find(kMemoryKinds, name);
  if (found == kMemoryKinds.end()) {
    invalid_argument("There is no memory kind ", name, "; the kinds are ", join(kMemoryKinds));
  }
  return found - kMemoryKinds.begin();
}

void define_memory_calls(PJRT_Api& api) {
  define(api.PJRT_Memory_Id, [](auto& args) { args.id = Memory::of(args.memory).id; });
  define(api.PJRT_Memory_Kind, [](auto& args) {
    lend(kMemoryKinds[Memory::of(args.memory).kind], args.kind, args.kind_size);
  });
  define(api.PJRT_Memory_Kind_Id, [](auto& args) { args.kind_id = Memory::of(args.memory).kind; });
  define(api.PJRT_Memory_DebugString, [](auto& args) {
    lend(Memory::of(args.memory).name, args.debug_string, args.debug_string_size);
  });
  define(api.PJRT_Memory_ToString, [](auto& args) {
    lend(Memory::of(args.memory).name, args.to_string, args.to_string_size);
  });
  define(api.PJRT_Memory_AddressableByDevices, [](auto& args) {
    args.devices = &Memory::of(args.memory).device;
    args.num_devices = 1;
  });
}

}  // namespace kermes::pjrt
