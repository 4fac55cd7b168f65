// Moves out of a loop the expensive work that no trip changes, if its result is small.
//
// A loop that multiplies vectors by a fixed matrix with short rows also gets that matrix's
// transpose, so that lanes run along its long side.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

ir::RegionPtr hoist_invariants(const ir::Region& region);

}  // namespace kermes::passes
