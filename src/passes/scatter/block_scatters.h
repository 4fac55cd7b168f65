// Blocked summation for scatters that add f32. Any number of updates may meet in one element, which
// no shape reveals, and a long series loses digits. So about one update in 128, chosen by its
// position alone, ends its destination's series: it moves the running sum to a list. A far smaller
// scatter then adds the list back. Nothing is counted or sorted, and the target stays in place.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

bool needs_blocks(const ir::Op& op);

ir::RegionPtr block_scatters(const ir::Region& region);

}  // namespace kermes::passes
