#include "pjrt/topology.h"

#include <charconv>

#include "pjrt/api.h"
#include "pjrt/create_options.h"
#include "runtime/backend.h"
#include "runtime/discovery/vendors.h"

using namespace kermes;

struct PJRT_SerializedTopology {
  std::string bytes;
};

void PJRT_TopologyDescription::add(compiler::Target target, std::string kind, int process) {
  owned_descriptions_.push_back(std::make_unique<PJRT_DeviceDescription>(
      targets_.size(), process, std::move(kind), target.gpu() ? target.gpu()->compute_units : 0));
  descriptions_.push_back(owned_descriptions_.back().get());
  targets_.push_back(std::move(target));
}

void PJRT_TopologyDescription::add(const std::string& kind, int process) {
  add(compiler::Target::named(kind.substr(0, kind.find(' '))), kind, process);
}

void PJRT_TopologyDescription::add(const runtime::Device& device, int process) {
  add(device.backend().target(), device.info().kind, process);
}

const compiler::Target& PJRT_TopologyDescription::target(int64_t id) const {
  if (id < 0 || id >= std::ssize(targets_)) {
    invalid_argument("There is no device ", id, ": the topology has ", targets_.size());
  }
  return targets_[id];
}

namespace kermes::pjrt {
namespace {

using Topology = std::unique_ptr<PJRT_TopologyDescription>;

constexpr int kMostOfAKind = 1024;
// Serialised, a topology is this line and then each device's kind on a line of its own. A tab and
// the device's process follow, unless that is 0.
constexpr std::string_view kMagic = "Kermes topology";

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find(separator, start), text.size());
    parts.push_back(text.substr(start, end - start));
  }
  return parts;
}

int read_number(std::string_view name, std::string_view digits, int most) {
  int number = 0;
  const char* end = std::to_address(digits.end());
  if (std::from_chars(std::to_address(digits.begin()), end, number).ptr != end || number < 1 ||
      number > most) {
    invalid_argument("the ", name, " '", digits, "' is not from 1 to ", most);
  }
  return number;
}

void add_named(std::string_view name, PJRT_TopologyDescription& topology) try {
  for (std::string_view group : split(name, ',')) {
    size_t colon = group.find(':');
    compiler::Target target = compiler::Target::named(group.substr(0, colon));
    int count = colon == std::string_view::npos
                    ? 1
                    : read_number("count", group.substr(colon + 1), kMostOfAKind);
    for (int i = 0; i < count; ++i) topology.add(target, target.name());
  }
} catch (const Error& error) {
  misuse("the name must be TARGET[:COUNT][,TARGET ...], such as gfx942 or host:2, and in '", name,
         "': ", error.what());
}

Topology create(std::string_view name, Options options) {
  options.preallocate = false;
  set_log_level(options.log);
  auto topology = std::make_unique<PJRT_TopologyDescription>(options);
  if (name.empty()) {
    for (const auto& device : runtime::open_devices(options)) topology->add(*device);
  } else {
    add_named(name, *topology);
  }
  return topology;
}

std::string bytes_of(const PJRT_TopologyDescription& topology) {
  std::string bytes(kMagic);
  for (const auto* device : topology.descriptions()) {
    bytes += cat('\n', device->kind, device->process == 0 ? "" : cat('\t', device->process));
  }
  return bytes;
}

void serialize(PJRT_TopologyDescription_Serialize_Args& args) {
  auto* serialized = new PJRT_SerializedTopology{bytes_of(*args.topology)};
  lend(serialized->bytes, args.serialized_bytes, args.serialized_bytes_size);
  args.serialized_topology = serialized;
  args.serialized_topology_deleter = [](auto* serialized) { delete serialized; };
}

Topology deserialize(std::string_view bytes) {
  std::vector<std::string_view> lines = split(bytes, '\n');
  if (lines.size() < 2 || lines[0] != kMagic) misuse("Kermes did not write these bytes");
  auto topology = std::make_unique<PJRT_TopologyDescription>(read_options());
  for (std::string_view line : std::span(lines).subspan(1)) {
    size_t tab = line.find('\t');
    int process =
        tab == std::string_view::npos ? 0 : read_number("process", line.substr(tab + 1), INT32_MAX);
    topology->add(std::string(line.substr(0, tab)), process);
  }
  return topology;
}

}  // namespace

void define_topology_calls(PJRT_Api& api) {
  define(api.PJRT_TopologyDescription_Create, [](auto& args) {
    args.topology = create(text(args.topology_name, args.topology_name_size, "topology_name"),
                           read_create_options(args.create_options, args.num_options))
                        .release();
  });
  define(api.PJRT_TopologyDescription_Destroy, [](auto& args) { delete args.topology; });
  define(api.PJRT_TopologyDescription_PlatformName,
         [](auto& args) { lend(kPlatformName, args.platform_name, args.platform_name_size); });
  define(api.PJRT_TopologyDescription_PlatformVersion, [](auto& args) {
    lend(platform_version(args.topology->options().deterministic), args.platform_version,
         args.platform_version_size);
  });
  define(api.PJRT_TopologyDescription_GetDeviceDescriptions, [](auto& args) {
    lend(args.topology->descriptions(), args.descriptions, args.num_descriptions);
  });
  define(api.PJRT_TopologyDescription_Attributes, [](auto& args) {
    args.attributes = nullptr;
    args.num_attributes = 0;
  });
  define(api.PJRT_TopologyDescription_Fingerprint,
         [](auto& args) { args.fingerprint = std::hash<std::string>{}(bytes_of(*args.topology)); });
  define(api.PJRT_TopologyDescription_GetMemorySpaceKindIds, [](auto& args) {
    static constexpr std::array<int, kMemoryKinds.size()> kIds = {0, 1, 2};
    lend(kIds, args.memory_space_kind_ids, args.num_memory_space_kind_ids);
  });
  define(api.PJRT_TopologyDescription_Serialize, [](auto& args) { serialize(args); });
  define(api.PJRT_TopologyDescription_Deserialize, [](auto& args) {
    args.topology = deserialize(text(args.serialized_topology, args.serialized_topology_size,
                                     "serialized_topology"))
                        .release();
  });
}

}  // namespace kermes::pjrt
