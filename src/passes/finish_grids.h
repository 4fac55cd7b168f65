// Other passes take a grid's body for a program of its own. But it must fit in one kernel, and its
// scatters may meet those of other items. A grid that cannot be so becomes a loop, with a warning.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

ir::RegionPtr finish_grids(const ir::Region& region, bool is_deterministic);

}  // namespace kermes::passes
