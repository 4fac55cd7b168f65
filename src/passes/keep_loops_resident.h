// Puts a loop of small ops inside a Resident, which makes it one kernel: otherwise every op of
// every trip is a launch, and on a card every test of the condition is a wait on the host. A long
// loop still comes back every so many trips, so that it can be interrupted or timed out.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

ir::RegionPtr keep_loops_resident(const ir::Region& region);

}  // namespace kermes::passes
