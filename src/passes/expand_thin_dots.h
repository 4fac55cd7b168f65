// Turns a Dot with one row, one column or nothing to sum into products and a Reduce. Such work
// is bound by memory, so packing its operands into tiles would only double the cost. A depthwise
// convolution goes the same way, even with a few filters for each channel, and so does every Dot
// within a Resident.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

ir::RegionPtr expand_thin_dots(const ir::Region& region);

bool is_thin(const ir::Op& dot);

}  // namespace kermes::passes
