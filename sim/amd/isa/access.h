// One memory access of a wave, on its way from addresses to host pointers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "isa/registers.h"

namespace kermes::sim::isa {

enum class Intent : uint8_t { Read = 1, Write = 2, Atomic = 4 };

struct Access {
  Access(Intent intent, uint32_t bytes, uint32_t wave_size, uint64_t pc)
      : intent(intent), bytes(bytes), wave_size(wave_size), pc(pc) {}

  // Says which lanes take part, at least one. Each of the others gets the address of a neighbour
  // that does, so that loops may run over the whole wave.
  void restrict_to(uint64_t active);

  // Sets the host pointers, given that `base` is found at `memory`.
  [[gnu::always_inline]] void locate(uint64_t base, std::byte* memory) {
    for_all_lanes(wave_size, [&](size_t lane) { host[lane] = memory + (address[lane] - base); });
  }

  // As in "lane 3 writes 4 bytes at 0x100".
  std::string describe(uint32_t lane) const;

  Intent intent;
  uint32_t bytes;  // for each lane
  uint32_t wave_size;
  uint64_t pc;
  uint64_t lanes = 0;
  alignas(64) std::array<uint64_t, kMaxLanes> address;
  std::array<std::byte*, kMaxLanes> host;
};

}  // namespace kermes::sim::isa
