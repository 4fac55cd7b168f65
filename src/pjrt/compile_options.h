// What Kermes takes from XLA's CompileOptionsProto: where the program is to run.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kermes::pjrt {

struct CompileOptions {
  std::optional<int64_t> device_id;  // Without one, the program may run on any device.
  std::string device_assignment;     // The DeviceAssignmentProto that gave it.
};

// Throws InvalidArgument for malformed bytes, and Unimplemented for more than one device.
CompileOptions read_compile_options(std::string_view proto);

}  // namespace kermes::pjrt
