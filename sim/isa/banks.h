// How the banks of shared memory serve a wave. docs/simulator.md gives the model and its sources.
#pragma once

#include "isa/access.h"
#include "isa/family.h"

namespace kermes::sim::isa {

enum class Banks : uint8_t {
  kConsecutive,  // 32 banks, which serve adjacent lanes together
  kInterleaved,  // the same, but a 16-byte read pairs lanes 0 to 3 with 20 to 23, and so on
  kWide,         // like kInterleaved, with 64 banks for reads
};

Banks banks_of(const Family& family);

// The passes that the access needs beyond one for each group of lanes.
uint32_t count_conflicts(const Access& access, Banks banks);

}  // namespace kermes::sim::isa
