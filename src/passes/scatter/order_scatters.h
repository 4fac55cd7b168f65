// A card applies a scatter's updates with atomics, in whatever order its threads arrive, and floats
// round differently in each order. For a program that must give the same bits in every run, this
// sorts the updates by destination and combines those that meet, so that the scatter is unique.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

// Whether this is a Scatter whose result may depend on the order of its updates.
bool depends_on_order(const ir::Op& op);

ir::RegionPtr order_scatters(const ir::Region& region);

}  // namespace kermes::passes
