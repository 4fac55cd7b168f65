// Schedules combine a reduction's terms in any order, but argmax's combiner keeps whichever NaN it
// is handed first. Where a reduction carries its terms' positions, this has the combiner put its
// two arguments in that order, so that the first NaN wins on every device, as it does in NumPy.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

ir::RegionPtr order_by_position(const ir::Region& region);

}  // namespace kermes::passes
