#include "driver/argument_cache.h"

#include <algorithm>
#include <cstring>

namespace kermes::sim {

bool ArgumentCache::is_fresh(const Buffer& buffer, uint64_t address, uint64_t size) {
  const uint64_t end = std::min(address + size, buffer.base + buffer.size);
  while (address < end) {
    const uint64_t offset = address % kLineBytes, start = address - offset;
    const uint64_t count = std::min(kLineBytes - offset, end - address);
    const std::byte* memory = buffer.host + (start - buffer.base);
    const auto [line, missed] = lines_.try_emplace(start);
    if (missed) std::memcpy(line->second.data(), memory, kLineBytes);
    if (std::memcmp(&line->second[offset], memory + offset, count) != 0) return false;
    address += count;
  }
  return true;
}

}  // namespace kermes::sim
