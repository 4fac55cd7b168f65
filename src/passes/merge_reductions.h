// Sums over the same dimensions that read the same array, as batch norm's do, become one Reduce of
// several inputs, and so one pass over it. The planner does the same for sums of rows.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

// The combiner of so many sums at once.
ir::RegionPtr sums_of(size_t count, ir::ElementType type);

bool is_column_sum(const ir::Op& op);

ir::RegionPtr merge_reductions(const ir::Region& region);

}  // namespace kermes::passes
