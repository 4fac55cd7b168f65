// What an allocator reports of itself. Sizes are in bytes.
#pragma once

#include <cstdint>

namespace kermes::runtime {

struct MemoryStats {
  int64_t limit = 0;
  int64_t in_use = 0, peak_in_use = 0;
  int64_t reserved = 0, peak_reserved = 0;  // Taken from the device: in use, or cached.
  int64_t allocations = 0;                  // So far.
  int64_t largest_allocation = 0;
};

}  // namespace kermes::runtime
