// The gradient of `table[i]` in a loop writes a row into zeros, and adds all that to a total.
// Adding to the one row gives the same bits, since a total that starts at +0 is never -0.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

bool updates_zeros(const ir::Op& op);

ir::RegionPtr add_in_place(const ir::Region& region);

}  // namespace kermes::passes
