#include "pjrt/compile_options.h"

#include "support/error.h"
#include "support/protobuf.h"

namespace kermes::pjrt {
namespace {

using protobuf::Message;

// Field numbers, from xla/pjrt/proto/compile_options.proto and xla/xla_data.proto.
constexpr int kBuildOptions = 3;                                      // CompileOptionsProto
constexpr int kReplicas = 4, kPartitions = 5, kDeviceAssignment = 9;  // ExecutableBuildOptionsProto
constexpr int kFreeResults = 12, kFreeParameters = 18;
constexpr int kComputationDevices = 3;  // DeviceAssignmentProto
constexpr int kReplicaDeviceIds = 1;    // ComputationDevice

import::DeviceConfig read_device_config(const Message& build, int64_t available) {
  auto count = [&](int field) { return build.has(field) ? build.integer(field) : 1; };
  const int64_t replicas = count(kReplicas), partitions = count(kPartitions);
  auto require = [&](bool holds, const auto&... rule) {
    if (holds) return;
    invalid_argument("The compile options ask for ", replicas, " replica(s) of ", partitions,
                     " partition(s), and ", rule...);
  };
  require(replicas >= 1 && partitions >= 1, "each must be at least 1");
  require(replicas <= available / partitions, "there are only ", available, " device(s)");
  return {replicas, partitions, build.integers(kFreeParameters), build.integers(kFreeResults)};
}

}  // namespace

CompileOptions read_compile_options(std::string_view proto, int64_t available) {
  const Message build(protobuf::field(proto, kBuildOptions));
  CompileOptions options{.device_config = read_device_config(build, available),
                         .device_assignment = std::string(build.bytes(kDeviceAssignment))};
  const int64_t replicas = options.device_config.replicas,
                partitions = options.device_config.partitions;
  std::vector<ir::Dims> by_partition;
  for (std::string_view ids : Message(options.device_assignment).strings(kComputationDevices)) {
    by_partition.push_back(Message(ids).integers(kReplicaDeviceIds));
  }
  const bool is_assigned = !by_partition.empty() && !by_partition[0].empty();
  options.is_portable = !is_assigned && options.device_config.devices() == 1;
  by_partition.resize(partitions);
  for (int64_t rank = 0; rank < options.device_config.devices(); ++rank) {
    const ir::Dims& ids = by_partition[rank % partitions];
    if (is_assigned && rank / partitions >= std::ssize(ids)) {
      invalid_argument("The device assignment has no device for replica ", rank / partitions,
                       " of partition ", rank % partitions);
    }
    int64_t id =
        is_assigned ? ids[rank / partitions] : default_device_id(rank, replicas, partitions);
    if (ir::contains(options.device_ids, id)) {
      invalid_argument("The device assignment has device ", id, " twice");
    }
    options.device_ids.push_back(id);
  }
  return options;
}

int default_device_id(int64_t rank, int64_t replicas, int64_t partitions) {
  return rank % partitions * replicas + rank / partitions;
}

}  // namespace kermes::pjrt
