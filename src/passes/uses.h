// Questions that passes ask of a whole region.
#pragma once

#include <functional>

#include "ir/op.h"

namespace kermes::passes {

// For each op, by id, how often the region's results and the ops that they need take its results.
std::vector<int> count_uses(const ir::Region& region);

// Whether `test` holds for an op of the region, or of one within it.
bool any_op(const ir::Region& region, const std::function<bool(const ir::Op&)>& test);

}  // namespace kermes::passes
