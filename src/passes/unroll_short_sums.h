// A reduction of a few terms needs no loop of its own. As a ShortReduce it fuses like element-wise
// work: the parts of a split product are added by the kernel that reads them.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

bool is_short_sum(const ir::Op& op);

ir::RegionPtr unroll_short_sums(const ir::Region& region);

}  // namespace kermes::passes
