// The gradient of a scan is two loops: the first stacks what the second needs, attention's
// probabilities among it. This stacks the queries and keys in their place, and has the second loop
// compute the softmax again, so that fuse_attention finds all that it needs in each body.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

ir::RegionPtr unstack_scores(const ir::Region& region);

}  // namespace kermes::passes
