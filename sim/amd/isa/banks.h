// How the banks of shared memory serve a wave. docs/simulator.md gives the model and its sources.
#pragma once

#include "isa/access.h"
#include "isa/family.h"

namespace kermes::sim::isa {

// The passes that the access needs beyond one for each group of lanes.
uint32_t count_conflicts(const Access& access, Banks banks);

}  // namespace kermes::sim::isa
