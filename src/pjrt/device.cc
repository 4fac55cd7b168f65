#include "pjrt/device.h"

#include <algorithm>

#include "kernel/hardware.h"
#include "pjrt/api.h"
#include "runtime/host/backend.h"

using namespace kermes;

namespace {

PJRT_NamedValue attribute(std::string_view name, int64_t value) {
  return {.struct_size = PJRT_NamedValue_STRUCT_SIZE,
          .name = name.data(),
          .name_size = name.size(),
          .type = PJRT_NamedValue_kInt64,
          .int64_value = value,
          .value_size = 1};
}

PJRT_NamedValue attribute(std::string_view name, std::string_view value) {
  PJRT_NamedValue named = attribute(name, 0);
  named.type = PJRT_NamedValue_kString;
  pjrt::lend(value, named.string_value, named.value_size);
  return named;
}

}  // namespace

// Without `cores`, a card has those of the largest product with its chip.
PJRT_DeviceDescription::PJRT_DeviceDescription(int id, int process, std::string kind, int cores)
    : id(id),
      process(process),
      kind(std::move(kind)),
      name(cat("kermes:", id)),
      long_name(cat("KermesDevice(id=", id, ")")),
      attributes{attribute("slice_index", 0)} {
  std::string target = this->kind.substr(0, this->kind.find(' '));
  auto gpu = std::ranges::find(kernel::known_gpus(), target, &kernel::Gpu::name);
  if (gpu == kernel::known_gpus().end()) return;
  bool is_nvidia = gpu->isa == kernel::Isa::Ptx;
  // "sm_90" is 9.0.
  compute_capability =
      is_nvidia ? cat(target.substr(3, target.size() - 4), '.', target.back()) : target;
  attributes.insert(attributes.end(),
                    {attribute("compute_capability", compute_capability),
                     attribute("core_count", cores > 0 ? cores : gpu->compute_units),
                     attribute("device_vendor", is_nvidia ? "NVIDIA Corporation" : "AMD"),
                     attribute("shared_memory_per_block_optin", gpu->shared_bytes)});
}

PJRT_Device::PJRT_Device(int id, runtime::Cluster::Member member)
    : runtime(std::move(member.device)),
      description(id, member.process, std::move(member.kind),
                  runtime ? runtime->info().compute_units : 0) {
  for (int kind = 0; kind < std::ssize(memories); ++kind) {
    memories[kind] = &owned_memories_.emplace_back(*this, kind);
  }
}

runtime::Device& PJRT_Device::local() const {
  if (runtime) return *runtime;
  invalid_argument("The device ", description.name, " is not addressable: only process ",
                   description.process, " can use it or its memory");
}

runtime::Device& PJRT_Device::host(bool is_pinned) {
  std::call_once(hosts_opened_[is_pinned], [&] {
    // Pinned memory cannot be swapped out, so no card may take all of it.
    hosts_[is_pinned] =
        runtime::Device::open(runtime::host::make_backend(0, is_pinned ? runtime : nullptr),
                              {.memory_fraction = is_pinned ? 0.75 : 1});
  });
  return *hosts_[is_pinned];
}

namespace kermes::pjrt {
namespace {

void report_memory_stats(PJRT_Device_MemoryStats_Args& args) {
  runtime::MemoryStats stats = args.device->local().memory_stats();
  auto set = [](int64_t& field, bool& is_set, int64_t value) {
    field = value;
    is_set = true;
  };
  args.bytes_in_use = stats.in_use;
  set(args.peak_bytes_in_use, args.peak_bytes_in_use_is_set, stats.peak_in_use);
  set(args.num_allocs, args.num_allocs_is_set, stats.allocations);
  set(args.largest_alloc_size, args.largest_alloc_size_is_set, stats.largest_allocation);
  set(args.bytes_limit, args.bytes_limit_is_set, stats.limit);
  set(args.pool_bytes, args.pool_bytes_is_set, stats.reserved);
  set(args.peak_pool_bytes, args.peak_pool_bytes_is_set, stats.peak_reserved);
  if (has(args, &PJRT_Device_MemoryStats_Args::peak_allocated_bytes_is_set)) {
    args.peak_allocated_bytes_is_set = false;
  }
  args.bytes_reserved_is_set = args.peak_bytes_reserved_is_set = false;
  args.bytes_reservable_limit_is_set = args.largest_free_block_bytes_is_set = false;
}

void define_description_calls(PJRT_Api& api) {
  define(api.PJRT_DeviceDescription_Id, [](auto& args) { args.id = args.device_description->id; });
  define(api.PJRT_DeviceDescription_ProcessIndex,
         [](auto& args) { args.process_index = args.device_description->process; });
  define(api.PJRT_DeviceDescription_Attributes, [](auto& args) {
    lend(args.device_description->attributes, args.attributes, args.num_attributes);
  });
  define(api.PJRT_DeviceDescription_Kind, [](auto& args) {
    lend(args.device_description->kind, args.device_kind, args.device_kind_size);
  });
  define(api.PJRT_DeviceDescription_DebugString, [](auto& args) {
    lend(args.device_description->name, args.debug_string, args.debug_string_size);
  });
  define(api.PJRT_DeviceDescription_ToString, [](auto& args) {
    lend(args.device_description->long_name, args.to_string, args.to_string_size);
  });
}

}  // namespace

void define_device_calls(PJRT_Api& api) {
  define_description_calls(api);
  define(api.PJRT_Device_GetDescription,
         [](auto& args) { args.device_description = &args.device->description; });
  define(api.PJRT_Device_GetAttributes, [](auto& args) {
    lend(args.device->description.attributes, args.attributes, args.num_attributes);
    args.device_attributes = nullptr;
    args.attributes_deleter = [](PJRT_Device_Attributes*) {};
  });
  // These only label a TPU's profile. XLA aborts on an error from them.
  define(api.PJRT_Device_CreateAsyncTrackingEvent, [](auto& args) { args.event = nullptr; });
  define(api.PJRT_AsyncTrackingEvent_Destroy, [](auto&) {});
  define(api.PJRT_Device_IsAddressable,
         [](auto& args) { args.is_addressable = args.device->runtime != nullptr; });
  // jaxlib aborts on an error from these two, so another process's device has no id and no memory.
  define(api.PJRT_Device_LocalHardwareId, [](auto& args) {
    args.local_hardware_id = args.device->runtime ? args.device->runtime->info().hardware_id : -1;
  });
  define(api.PJRT_Device_AddressableMemories, [](auto& args) {
    lend(args.device->memories, args.memories, args.num_memories);
    if (!args.device->runtime) args.num_memories = 0;
  });
  define(api.PJRT_Device_DefaultMemory, [](auto& args) {
    args.device->local();
    args.memory = args.device->memories[0];
  });
  define(api.PJRT_Device_MemoryStats, [](auto& args) { report_memory_stats(args); });
}

}  // namespace kermes::pjrt
