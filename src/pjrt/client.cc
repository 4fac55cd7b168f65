#include "pjrt/client.h"

#include "pjrt/api.h"
#include "pjrt/compile_options.h"
#include "runtime/discovery.h"
#include "runtime/machine_code.h"

PJRT_Client::PJRT_Client(const kermes::Options& options) {
  for (auto& opened : kermes::runtime::open_devices(options).devices) {
    owned_devices.push_back(std::make_unique<PJRT_Device>(devices.size(), std::move(opened)));
    devices.push_back(owned_devices.back().get());
    for (PJRT_Memory* memory : devices.back()->memories) memories.push_back(memory);
  }
}

PJRT_Device& PJRT_Client::device(int64_t id) const {
  if (id < 0 || id >= std::ssize(devices)) {
    kermes::invalid_argument("There is no device ", id, ": the client has ", devices.size());
  }
  return *devices[id];
}

namespace kermes::pjrt {
namespace {

constexpr std::string_view kPlatformName = "kermes";

// JAX keys its own cache by this, and so never offers an executable of another build.
const std::string& platform_version() {
  static const std::string version = "Kermes " KERMES_VERSION ", build " + runtime::build_id();
  return version;
}

std::string as_text(const PJRT_NamedValue& option) {
  switch (option.type) {
    case PJRT_NamedValue_kString:
      return {option.string_value, option.value_size};
    case PJRT_NamedValue_kInt64:
      return to_string(option.int64_value);
    case PJRT_NamedValue_kInt64List:
      return join(std::span(option.int64_array_value, option.value_size), ",");
    case PJRT_NamedValue_kFloat:
      return to_string(double{option.float_value});
    case PJRT_NamedValue_kBool:
      return option.bool_value ? "true" : "false";
  }
  invalid_argument("Option ", std::string_view(option.name, option.name_size),
                   " has the unknown value type ", static_cast<int>(option.type));
}

Options create_options(std::span<const PJRT_NamedValue> given) {
  OptionValues values;
  for (const PJRT_NamedValue& option : given) {
    std::string name(option.name, option.name_size), value = as_text(option);
    // jax.distributed sends these three to every plugin.
    if (name == "num_nodes") {
      if (value != "1") unimplemented("Kermes runs in one process, and num_nodes is ", value);
    } else if (name != "node_id" && name != "partition_index") {
      values.emplace_back(std::move(name), std::move(value));
    }
  }
  return read_options(values);
}

PJRT_Device* with_hardware_id(const PJRT_Client& client, int hardware_id) {
  for (PJRT_Device* device : client.devices) {
    if (device->runtime->info().hardware_id == hardware_id) return device;
  }
  invalid_argument("No visible device has the hardware id ", hardware_id);
}

}  // namespace

void define_client_calls(PJRT_Api& api) {
  define(api.PJRT_Client_Create, [](auto& args) {
    args.client = new PJRT_Client(create_options({args.create_options, args.num_options}));
  });
  define(api.PJRT_Client_Destroy, [](auto& args) { delete args.client; });
  define(api.PJRT_Client_PlatformName,
         [](auto& args) { lend(kPlatformName, args.platform_name, args.platform_name_size); });
  define(api.PJRT_Client_PlatformVersion, [](auto& args) {
    lend(platform_version(), args.platform_version, args.platform_version_size);
  });
  define(api.PJRT_Client_ProcessIndex, [](auto& args) { args.process_index = 0; });
  // One process has no peers to keep track of, and jaxlib aborts on an error here.
  define(api.PJRT_Client_UpdateGlobalProcessInfo, [](auto&) {});

  define(api.PJRT_Client_Devices,
         [](auto& args) { lend(args.client->devices, args.devices, args.num_devices); });
  define(api.PJRT_Client_AddressableDevices, [](auto& args) {
    lend(args.client->devices, args.addressable_devices, args.num_addressable_devices);
  });
  define(api.PJRT_Client_AddressableMemories, [](auto& args) {
    lend(args.client->memories, args.addressable_memories, args.num_addressable_memories);
  });
  define(api.PJRT_Client_LookupDevice,
         [](auto& args) { args.device = &args.client->device(args.id); });
  define(api.PJRT_Client_LookupAddressableDevice, [](auto& args) {
    args.addressable_device = with_hardware_id(*args.client, args.local_hardware_id);
  });
  define(api.PJRT_Client_DefaultDeviceAssignment, [](auto& args) {
    require_one_device(args.num_replicas, args.num_partitions);
    if (args.default_assignment_size == 0) {
      invalid_argument("PJRT_Client_DefaultDeviceAssignment: the array for the result is empty");
    }
    args.default_assignment[0] = 0;
  });
}

}  // namespace kermes::pjrt
