// Local rewrites that keep every result bit for bit. Frameworks send many ops that do nothing,
// and each would otherwise hide a fusion or cost a pass over memory.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

ir::RegionPtr simplify(const ir::Region& region);

bool can_simplify(const ir::Op& op);

}  // namespace kermes::passes
