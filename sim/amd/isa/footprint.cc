#include "isa/footprint.h"

#include <algorithm>
#include <cstring>

namespace kermes::sim::isa {
namespace {

void find_runs(const Access& access, const Row& offsets, std::vector<Footprint::Run>& runs) {
  runs.clear();
  for_each_lane(access.lanes, [&](uint32_t lane) {
    const uint32_t into_last = runs.empty() ? 0 : offsets[lane] - runs.back().start;
    if (runs.empty() || into_last > runs.back().size) {
      runs.push_back({static_cast<int32_t>(offsets[lane]), access.bytes});
    } else {
      runs.back().size = std::max(runs.back().size, into_last + access.bytes);
    }
  });
}

// Fills in each lane's offset from the origin, and returns a hash of them.
KERMES_LANE_LOOPS uint32_t find_offsets(const Access& access, Row& offsets) {
  const uint32_t origin = Footprint::origin(access);
  uint32_t sum = access.bytes * 8 + static_cast<uint32_t>(access.intent);
  for_all_lanes(access.wave_size, [&](size_t lane) {
    offsets[lane] = access.address[lane] - origin;
    sum += offsets[lane] * static_cast<uint32_t>(lane);  // weighted, as swizzles only permute
  });
  return sum * 0x9e3779b1;
}

}  // namespace

const Footprint& Footprint::of(const Access& access, Banks banks) {
  struct Entry {
    Row offsets;
    uint64_t lanes;
    uint32_t bytes;
    Intent intent;
    Banks banks;
    Footprint footprint;
  };
  static thread_local std::vector<Entry> entries(256);

  Row offsets;
  Entry& entry = entries[find_offsets(access, offsets) >> 24];
  const size_t size = access.wave_size * sizeof(uint32_t);
  if (entry.lanes != access.lanes || entry.bytes != access.bytes || entry.intent != access.intent ||
      entry.banks != banks || std::memcmp(entry.offsets.data(), offsets.data(), size) != 0) {
    std::memcpy(entry.offsets.data(), offsets.data(), size);
    entry.lanes = access.lanes;
    entry.bytes = access.bytes;
    entry.intent = access.intent;
    entry.banks = banks;
    entry.footprint.conflicts = count_conflicts(access, banks);
    find_runs(access, offsets, entry.footprint.runs);
  }
  return entry.footprint;
}

}  // namespace kermes::sim::isa
