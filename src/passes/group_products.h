// JAX writes ragged_dot and its gradients as dense products, with a masked copy of the rows for
// each group. This finds those, and multiplies each row once.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

bool may_be_grouped(const ir::Op& op);

ir::RegionPtr group_products(const ir::Region& region);

}  // namespace kermes::passes
