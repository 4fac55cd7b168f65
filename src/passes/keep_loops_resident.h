// Puts a nest of loops and branches of small ops inside a Resident, which makes it one kernel:
// otherwise every op of every trip is a launch, and on a card every test of a condition is a wait
// on the host. The nest may read and write a little of large arrays, and may call the host.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

// A card gains far more than the host, and so is worth a longer kernel.
ir::RegionPtr keep_loops_resident(const ir::Region& region, bool is_card);

}  // namespace kermes::passes
