// The files in sysfs through which the kernel driver describes a machine.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "machine/machine.h"

namespace kermes::sim {

inline constexpr uint32_t kFirstGpuId = 1000;
inline constexpr uint32_t kFirstRenderMinor = 128;

// From each file's path below /sys/devices/virtual/kfd/kfd to its text.
std::map<std::string, std::string> topology_files(const Machine& machine);

}  // namespace kermes::sim
