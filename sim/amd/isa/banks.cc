#include "isa/banks.h"

#include <algorithm>

namespace kermes::sim::isa {
namespace {

// Of 32 lanes, those that a 16-byte read serves together.
constexpr uint32_t kInterleavedGroups[] = {0x00f0000f, 0x000f00f0, 0xf0000f00, 0x0f00f000};
constexpr uint32_t kWideGroups[] = {0x0ff0f00f, 0xf00f0ff0};

// Lanes that want the same word share it, and different words of one bank need a pass each.
uint32_t extra_passes(const Access& access, uint64_t group, uint32_t bank_count) {
  std::array<uint32_t, 2 * kMaxLanes> words;  // an unaligned access touches one more
  auto end = words.begin();
  for_each_lane(access.lanes & group, [&](uint32_t lane) {
    const uint64_t address = access.address[lane];
    for (uint64_t word = address / 4; word * 4 < address + access.bytes; ++word) *end++ = word;
  });
  std::sort(words.begin(), end);
  std::array<uint32_t, kMaxLanes> passes = {};
  std::for_each(words.begin(), std::unique(words.begin(), end),
                [&](uint32_t word) { ++passes[word % bank_count]; });
  return std::max(std::ranges::max(passes), 1U) - 1;
}

}  // namespace

uint32_t count_conflicts(const Access& access, Banks banks) {
  const bool reads = access.intent == Intent::Read;
  const uint32_t bank_count = reads && banks == Banks::Wide ? 64 : 32;
  const uint32_t words = std::bit_ceil((access.bytes + 3) / 4);
  const uint32_t size = bank_count / words;  // of a group
  const bool interleaved = reads && words == 4 && banks != Banks::Consecutive;
  const uint32_t* const groups = banks == Banks::Wide ? kWideGroups : kInterleavedGroups;
  uint32_t conflicts = 0;
  for (uint32_t first = 0; first < access.wave_size; first += size) {
    const uint64_t group = interleaved ? uint64_t{groups[first % 32 / size]} << first / 32 * 32
                                       : ~uint64_t{0} >> (kMaxLanes - size) << first;
    conflicts += extra_passes(access, group, bank_count);
  }
  return conflicts;
}

}  // namespace kermes::sim::isa
