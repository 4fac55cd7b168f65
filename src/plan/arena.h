// Offsets for temporaries, by liveness: those whose lives do not overlap share memory.
#pragma once

#include "plan/plan.h"

namespace kermes::plan {

// Sets each temporary's offset, and Plan::temporary_bytes.
void place_temporaries(Plan& plan);

// The temporaries that are in use when most bytes of them are.
std::vector<BufferId> live_at_peak(const Plan& plan);

}  // namespace kermes::plan
