// An exchange has a fixed cost of tens of microseconds, which is most of a small one's time. So
// small exchanges with the same routing become one, of their operands end to end. Only bytes move,
// so no result changes.
#pragma once

#include "ir/op.h"

namespace kermes::partition {

ir::RegionPtr combine_exchanges(const ir::Region& region);

}  // namespace kermes::partition
