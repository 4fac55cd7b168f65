// What Kermes takes from XLA's CompileOptionsProto: where the program is to run.
#pragma once

#include <string>
#include <string_view>

#include "import/device_config.h"

namespace kermes::pjrt {

struct CompileOptions {
  import::DeviceConfig device_config;
  ir::Dims device_ids;            // By rank.
  bool is_portable = false;       // It is for one device, and names none, so it may run on any.
  std::string device_assignment;  // The DeviceAssignmentProto, if there was one.
};

// Throws InvalidArgument for malformed bytes, or for more devices than there are.
CompileOptions read_compile_options(std::string_view proto, int64_t available);

// As XLA does: a partition's replicas are on consecutive devices.
int default_device_id(int64_t rank, int64_t replicas, int64_t partitions);

}  // namespace kermes::pjrt
