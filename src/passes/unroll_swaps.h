// A loop that moves a large array from one carry to another, as a leapfrog step or a pair of
// buffers does, would copy it on every trip. With as many trips in the body as bring each array
// back to its own place, the arrays take turns instead.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

bool swaps_carries(const ir::Op& op);
ir::RegionPtr unroll_swaps(const ir::Region& region);

}  // namespace kermes::passes
