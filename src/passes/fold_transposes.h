// Has a Dot write its result in the order of the Transpose that follows it, which is free.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

ir::RegionPtr fold_transposes(const ir::Region& region);

bool transposes_a_dot(const ir::Op& op);

}  // namespace kermes::passes
