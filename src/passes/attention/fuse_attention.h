// Frameworks send attention as two dots with a softmax between them, whose scores grow with the
// square of the length. This makes one op of them (ir/attention.h), which runs as flash attention
// and never stores the scores. Where anything else needs the probabilities, as a gradient does, the
// ops are left as they are.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

ir::RegionPtr fuse_attention(const ir::Region& region, int64_t parallel_results);

}  // namespace kermes::passes
