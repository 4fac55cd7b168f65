// Reductions that carry the position of each term beside its value, as argmax and argmin do.
#pragma once

#include "ir/op.h"

namespace kermes::ir {

bool carries_positions(const Op& op);

// The combiner of such an op, made to take the pair with the lower position first.
RegionPtr in_order_of_position(const Region& combiner);

}  // namespace kermes::ir
