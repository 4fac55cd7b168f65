// Moving values between the lanes of a wave: DPP, and what the permuting instructions share.
#pragma once

#include <optional>

#include "isa/assembly.h"
#include "isa/registers.h"

namespace kermes::sim::isa {

struct LaneMap {
  static constexpr uint8_t kNoLane = 0xff;

  // Gathers `in` into `out`, another row, and returns the lanes whose result is to be written.
  uint64_t gather(const Row& in, uint64_t exec, Row& out) const;

  std::array<uint8_t, kMaxLanes> source;  // for each lane, the lane that it reads
  uint64_t enabled = ~uint64_t{0};
  bool reads_inactive = false;
  bool missing_is_zero = true;  // otherwise a lane with no valid source is not written
};

// Empty if the instruction has no DPP modifier.
std::optional<LaneMap> decode_dpp(const Assembly& assembly);

}  // namespace kermes::sim::isa
