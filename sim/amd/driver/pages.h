// Host memory that stands in for a card's: mappings that unmap themselves.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace kermes::sim {

inline constexpr uint64_t kPageBytes = 4096;

// A NaN in every float type of 16 bits or more, and as an index far outside any buffer.
inline constexpr uint16_t kPoison = 0x7ffd;

struct Unmap {
  size_t size;
  void operator()(std::byte* start) const;
};
using Pages = std::unique_ptr<std::byte[], Unmap>;

// These throw std::system_error. None of them touches the pages, so size costs nothing.
Pages map_zeros(size_t size);
Pages map_file(int fd, uint64_t offset, size_t size);
// Replaces whatever is mapped at `start` with pages that read as kPoison until they are written.
void map_poison(std::byte* start, size_t size);
// A sparse file in memory.
int create_memory_file(const char* name, uint64_t size);

[[noreturn]] void throw_errno(int error);

}  // namespace kermes::sim
