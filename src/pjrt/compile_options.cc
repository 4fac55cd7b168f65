#include "pjrt/compile_options.h"

#include "support/error.h"
#include "support/protobuf.h"

namespace kermes::pjrt {
namespace {

using protobuf::field;
using protobuf::integer_field;

// Field numbers, from xla/pjrt/proto/compile_options.proto and xla/xla_data.proto.
constexpr int kBuildOptions = 3;                                      // CompileOptionsProto
constexpr int kReplicas = 4, kPartitions = 5, kDeviceAssignment = 9;  // ExecutableBuildOptionsProto
constexpr int kComputationDevices = 3;                                // DeviceAssignmentProto
constexpr int kReplicaDeviceIds = 1;                                  // ComputationDevice

void require_one_device(int64_t replicas, int64_t partitions) {
  if (replicas < 1 || partitions < 1) {
    invalid_argument("The compile options ask for ", replicas, " replica(s) of ", partitions,
                     " partition(s), and each must be at least 1");
  }
  if (replicas != 1 || partitions != 1) {
    unimplemented("Kermes runs a program on one device, and this one asks for ", replicas,
                  " replica(s) of ", partitions,
                  " partition(s). Put its arguments on a single device");
  }
}

}  // namespace

CompileOptions read_compile_options(std::string_view proto) {
  std::string_view build = field(proto, kBuildOptions);
  require_one_device(integer_field(build, kReplicas).value_or(1),
                     integer_field(build, kPartitions).value_or(1));
  std::string_view assignment = field(build, kDeviceAssignment);
  return {integer_field(field(assignment, kComputationDevices), kReplicaDeviceIds),
          std::string(assignment)};
}

}  // namespace kermes::pjrt
