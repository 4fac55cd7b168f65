// Why a queue stops. A queue's thread throws a QueueFault; the queue prints it, and tells ROCr the
// way the hardware and the kernel driver would.
#pragma once

#include <cinttypes>
#include <cstdint>
#include <cstdio>
#include <string>

namespace kermes::sim {

// Apart from kPageFault, what the packet processor stores in a queue's queue_inactive_signal, if
// ROCr has not asked for exceptions.
enum class QueueError : uint32_t {
  PageFault = 0,
  BadDimensions = 2,
  BadGroupSegment = 4,
  BadCode = 8,
  BadPacket = 32,
  WorkgroupTooLarge = 64,
  BadVendorPacket = 256,
  ApertureViolation = 0x20000000,
  IllegalInstruction = 0x40000000,
  Trap = 0x80000000,
};

struct QueueFault {
  QueueError error;
  std::string message;
  uint64_t address = 0;  // for kPageFault
};

inline std::string hex(uint64_t value) {
  char text[20];
  std::snprintf(text, sizeof text, "0x%" PRIx64, value);
  return text;
}

}  // namespace kermes::sim
