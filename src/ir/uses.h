// Questions that passes ask of a region and its values.
#pragma once

#include <functional>

#include "ir/op.h"

namespace kermes::ir {

// For each op, by id, how often the region's results and the ops that they need take its results.
std::vector<int> count_uses(const Region& region);

// Whether `test` holds for an op of the region, or of one within it.
bool any_op(const Region& region, const std::function<bool(const Op&)>& test);

// The value that has the same elements in the same order, and is no Reshape.
Value behind_reshapes(Value x);

}  // namespace kermes::ir
