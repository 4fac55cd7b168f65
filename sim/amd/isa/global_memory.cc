#include "isa/global_memory.h"

#include <algorithm>
#include <cstring>

#include "isa/stop.h"

namespace kermes::sim::isa {
namespace {

bool holds(const Allocation& allocation, uint64_t address, uint64_t bytes) {
  const uint64_t offset = address - allocation.base;
  return offset < allocation.size && bytes <= allocation.size - offset;
}

// Sets the host pointers, and returns whether they are right: whether the allocation holds them
// all.
KERMES_LANE_LOOPS bool locate_all(Access& access, const Allocation allocation) {
  const uint64_t last = allocation.size - access.bytes;
  uint64_t signs = 0;
  for_all_lanes(access.wave_size, [&](size_t lane) {
    const uint64_t offset = access.address[lane] - allocation.base;
    signs |= offset | (last - offset);
  });
  access.locate(allocation.base, allocation.host);
  return signs >> 63 == 0;
}

// Whether the addresses ascend and their bytes make one run.
KERMES_LANE_LOOPS bool has_no_gaps(const Access& access) {
  std::array<uint64_t, kMaxLanes + 1> previous;
  previous[0] = access.address[0];
  for_all_lanes(access.wave_size, [&](size_t lane) { previous[lane + 1] = access.address[lane]; });
  uint64_t signs = 0;
  for_all_lanes(access.wave_size, [&](size_t lane) {
    const uint64_t step = access.address[lane] - previous[lane];
    signs |= step | (access.bytes - step);
  });
  return signs >> 63 == 0;
}

uint32_t count_scattered_lines(const Access& access, uint32_t shift) {
  std::array<uint64_t, 2 * kMaxLanes> lines;
  uint32_t count = 0;
  for_each_lane(access.lanes, [&](uint32_t lane) {
    for (const uint64_t end : {access.address[lane], access.address[lane] + access.bytes - 1}) {
      if (count == 0 || lines[count - 1] != end >> shift) lines[count++] = end >> shift;
    }
  });
  const std::span seen(lines.data(), count);
  std::ranges::sort(seen);
  return std::ranges::unique(seen).begin() - seen.begin();
}

// Usually no lane straddles two lines and the lines ascend, and then the steps between are counted.
KERMES_LANE_LOOPS uint32_t count_lines(const Access& access, uint32_t shift) {
  const uint64_t reach = access.bytes - 1;
  std::array<uint64_t, kMaxLanes + 1> lines;
  uint64_t straddles = 0;
  for_all_lanes(access.wave_size, [&](size_t lane) {
    lines[lane] = access.address[lane] >> shift;
    straddles |= lines[lane] ^ (access.address[lane] + reach) >> shift;
  });
  lines[access.wave_size] = lines[access.wave_size - 1];
  uint64_t signs = 0;
  uint64_t steps = 0;
  for_all_lanes(access.wave_size, [&](size_t lane) {
    signs |= lines[lane + 1] - lines[lane];
    steps += (lines[lane] - lines[lane + 1]) >> 63;
  });
  return straddles == 0 && signs >> 63 == 0 ? steps + 1 : count_scattered_lines(access, shift);
}

}  // namespace

void GlobalMemory::resolve(Access& access, Touch touch) {
  const Allocation allocation = allocation_at(access.address[0]);
  const bool is_checked = allocation.watcher || allocation.history;
  if (locate_all(access, allocation) && (!is_checked || has_no_gaps(access))) {
    check(allocation, access.intent, touch, access.address[0],
          access.address[access.wave_size - 1] + access.bytes, access.pc);
  } else {
    resolve_by_lane(access, touch, allocation);
  }
  const uint32_t total = std::popcount(access.lanes) * access.bytes;
  if (access.intent != Intent::Write) counters_.bytes_read += total;
  if (access.intent != Intent::Read) counters_.bytes_written += total;
  counters_.cache_lines += count_lines(access, line_shift_);
}

void GlobalMemory::resolve_by_lane(Access& access, Touch touch, Allocation allocation) {
  const uint32_t bytes = access.bytes;
  uint64_t begin = 0, end = 0;  // the run of adjacent bytes that the latest lanes make
  for_each_lane(access.lanes, [&](uint32_t lane) {
    const uint64_t address = access.address[lane];
    const bool held = holds(allocation, address, bytes);
    if (address < begin || address > end || !held) {
      check(allocation, access.intent, touch, begin, end, access.pc);
      begin = end = address;
    }
    end = std::max(end, address + bytes);
    if (!held) [[unlikely]] {
      allocation = allocation_at(address);
      if (!holds(allocation, address, bytes)) stop(access.describe(lane), address);
    }
    access.host[lane] = allocation.host + (address - allocation.base);
  });
  check(allocation, access.intent, touch, begin, end, access.pc);
}

void GlobalMemory::check(const Allocation& allocation, Intent intent, Touch touch, uint64_t begin,
                         uint64_t end, uint64_t pc) {
  if (begin == end) return;
  // First, since a race is often a missing fence too.
  if (races_) races_->touch(allocation, touch, begin, end - begin, pc);
  if (!allocation.watcher) return;
  if (intent != Intent::Write) {
    if (auto problem = allocation.watcher->read(begin, end - begin)) {
      throw Stop{FaultKind::Unfenced, "the wave " + *problem, begin};
    }
  }
  if (intent != Intent::Read) allocation.watcher->write(begin, end - begin);
}

void GlobalMemory::scalar_load(uint64_t address, std::span<std::byte> result, uint64_t pc) {
  const Allocation allocation = allocation_at(address);
  const uint64_t offset = address - allocation.base;
  size_t bytes = result.size();
  if (!holds(allocation, address, bytes)) {
    // LLVM widens a scalar load as far as its alignment, and ignores the excess.
    if (allocation.size == 0 || address % bytes != 0) {
      stop("the wave reads " + std::to_string(bytes) + " bytes at " + hex(address), address);
    }
    for (size_t i = 0; i < bytes; ++i) result[i] = static_cast<std::byte>(kPoison >> i % 4 * 8);
    bytes = allocation.size - offset;
  }
  check(allocation, Intent::Read, Touch::Read, address, address + bytes, pc);
  std::memcpy(result.data(), allocation.host + offset, bytes);
  counters_.bytes_read += result.size();
}

Allocation GlobalMemory::allocation_at(uint64_t address) {
  for (const Allocation& allocation : known_) {
    if (holds(allocation, address, 1)) return allocation;
  }
  const std::optional<Allocation> found = space_.find(address);
  return found ? known_.emplace_back(*found) : Allocation{};
}

void GlobalMemory::stop(std::string access, uint64_t address) {
  constexpr uint64_t kNear = 4096;
  access += ", outside every allocation";
  for (const Allocation& allocation : known_) {
    const uint64_t offset = address - allocation.base;
    if (offset >= allocation.size + kNear) continue;
    access += " (at offset " + std::to_string(offset) + " from the one of " +
              std::to_string(allocation.size) + " bytes at " + hex(allocation.base) + ")";
    break;
  }
  throw Stop{FaultKind::Memory, std::move(access), address};
}

}  // namespace kermes::sim::isa
