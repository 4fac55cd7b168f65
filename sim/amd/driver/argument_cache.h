// The kernel arguments that RDNA4's L2 cache holds. Before Linux 6.14 it caches all host memory,
// and only an acquire fence of system scope makes it read a line again, so a launch can be given
// what lay in its place when an earlier one fetched the line. Not thread-safe.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <unordered_map>

#include "driver/memory.h"

namespace kermes::sim {

class ArgumentCache {
 public:
  void invalidate() { lines_.clear(); }

  // Reads a range of `buffer` through the cache. Returns whether that gives what the memory holds.
  bool is_fresh(const Buffer& buffer, uint64_t address, uint64_t size);

 private:
  static constexpr uint64_t kLineBytes = 128;

  std::unordered_map<uint64_t, std::array<std::byte, kLineBytes>> lines_;  // by address
};

}  // namespace kermes::sim
