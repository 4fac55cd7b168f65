// Schedules combine a reduction's terms in any order, but argmax's combiner keeps whichever NaN it
// is handed first. Where a reduction carries its terms' positions, this has the combiner put its
// two arguments in that order, so that the first NaN wins on every device, as it does in NumPy.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

ir::RegionPtr order_by_position(const ir::Region& region);

// Whether an op is a Reduce over floats and their positions, as argmax and argmin are.
bool carries_positions(const ir::Op& op);
ir::RegionPtr in_order_of_position(const ir::Region& combiner);  // For such an op.

}  // namespace kermes::passes
