#include "pjrt/client.h"

#include "pjrt/api.h"
#include "pjrt/compile_options.h"
#include "pjrt/create_options.h"
#include "pjrt/key_value_store.h"
#include "runtime/stream.h"

PJRT_Client::PJRT_Client(const kermes::Options& options, kermes::runtime::KeyValueStore& store)
    : topology(options) {
  kermes::runtime::Cluster cluster = join_cluster(options, store);
  process = cluster.process;
  transport = cluster.transport;
  for (const auto& member : cluster.members) {
    owned_devices.push_back(std::make_unique<PJRT_Device>(devices.size(), member));
    PJRT_Device* device = devices.emplace_back(owned_devices.back().get());
    if (!member.device) {
      topology.add(member.kind, member.process);
      continue;
    }
    topology.add(*member.device, process);
    addressable_devices.push_back(device);
    for (PJRT_Memory* memory : device->memories) memories.push_back(memory);
  }
}

// A device that closes cancels its work. But other processes may wait for a run whose results
// nobody here has asked for, as when only one of them prints the loss.
PJRT_Client::~PJRT_Client() {
  if (!transport || kermes::runtime::Event::inside_callback()) return;
  for (PJRT_Device* device : addressable_devices) device->runtime->stream().after_all({}).wait();
}

bool PJRT_Client::requires_determinism() const {
  return topology.options().deterministic || (asks_for_determinism && asks_for_determinism());
}

PJRT_Device& PJRT_Client::device(int64_t id) const {
  if (id < 0 || id >= std::ssize(devices)) {
    kermes::invalid_argument("There is no device ", id, ": the client has ", devices.size());
  }
  return *devices[id];
}

PJRT_Device& PJRT_Client::own(PJRT_Device& device) const {
  int id = device.description.id;
  if (id >= std::ssize(devices) || devices[id] != &device) {
    kermes::pjrt::misuse("the device ", device.description.name, " belongs to another client");
  }
  device.local();
  return device;
}

kermes::pjrt::Memory& PJRT_Client::destination(PJRT_Memory* memory, PJRT_Device* device) const {
  if (memory) {
    kermes::pjrt::Memory& chosen = kermes::pjrt::Memory::of(memory);
    own(*chosen.device);
    return chosen;
  }
  if (device) return own(*device).memory(0);
  kermes::pjrt::misuse("device and memory are both null");
}

namespace kermes::pjrt {
namespace {

PJRT_Device* with_hardware_id(const PJRT_Client& client, int hardware_id) {
  for (PJRT_Device* device : client.addressable_devices) {
    if (device->runtime->info().hardware_id == hardware_id) return device;
  }
  invalid_argument("No visible device has the hardware id ", hardware_id);
}

void assign_devices(PJRT_Client_DefaultDeviceAssignment_Args& args) {
  const int64_t replicas = args.num_replicas, partitions = args.num_partitions;
  if (replicas < 1 || partitions < 1 || replicas * partitions > std::ssize(args.client->devices)) {
    misuse(replicas, " replica(s) of ", partitions, " partition(s) cannot be put on the client's ",
           args.client->devices.size(), " device(s)");
  }
  auto ids = list(args.default_assignment, args.default_assignment_size, "default_assignment");
  if (std::ssize(ids) < replicas * partitions) {
    misuse("default_assignment has room for ", ids.size(), " ids, and needs ",
           replicas * partitions);
  }
  for (int64_t i = 0; i < replicas * partitions; ++i) {
    ids[i] = default_device_id(i, replicas, partitions);
  }
}

}  // namespace

void define_client_calls(PJRT_Api& api) {
  define(api.PJRT_Client_Create, [](auto& args) {
    CallersStore store(args);
    args.client =
        new PJRT_Client(read_create_options(args.create_options, args.num_options), store);
  });
  define(api.PJRT_Client_Destroy, [](auto& args) { delete args.client; });
  define(api.PJRT_Client_PlatformName,
         [](auto& args) { lend(kPlatformName, args.platform_name, args.platform_name_size); });
  define(api.PJRT_Client_PlatformVersion, [](auto& args) {
    lend(platform_version(args.client->topology.options().deterministic), args.platform_version,
         args.platform_version_size);
  });
  define(api.PJRT_Client_ProcessIndex,
         [](auto& args) { args.process_index = args.client->process; });
  define(api.PJRT_Client_TopologyDescription,
         [](auto& args) { args.topology = &args.client->topology; });
  // The transport watches the other processes itself, and jaxlib aborts on an error here.
  define(api.PJRT_Client_UpdateGlobalProcessInfo, [](auto&) {});

  define(api.PJRT_Client_Devices,
         [](auto& args) { lend(args.client->devices, args.devices, args.num_devices); });
  define(api.PJRT_Client_AddressableDevices, [](auto& args) {
    lend(args.client->addressable_devices, args.addressable_devices, args.num_addressable_devices);
  });
  define(api.PJRT_Client_AddressableMemories, [](auto& args) {
    lend(args.client->memories, args.addressable_memories, args.num_addressable_memories);
  });
  define(api.PJRT_Client_LookupDevice,
         [](auto& args) { args.device = &args.client->device(args.id); });
  define(api.PJRT_Client_LookupAddressableDevice, [](auto& args) {
    args.addressable_device = with_hardware_id(*args.client, args.local_hardware_id);
  });
  define(api.PJRT_Client_DefaultDeviceAssignment, [](auto& args) { assign_devices(args); });
}

}  // namespace kermes::pjrt
