// Regions are immutable, so a pass makes a new one, op by op.
#pragma once

#include <functional>

#include "ir/builder.h"

namespace kermes::ir {

// Given an op whose operands are already in the new region, returns the values to use for it.
using RewriteRule = std::function<Values(Builder&, Op)>;

// The rule that changes nothing.
Values keep(Builder& b, Op op);

// Adds the ops that the region's results need to `b`, with `arguments` for its parameters. So do
// those that `also_needed` needs.
Values inline_region(Builder& b, const Region& region, const Values& arguments,
                     const RewriteRule& rule = keep, const Values& also_needed = {});

// A new region with the same parameters. The rule is not applied within nested regions.
RegionPtr rewrite(const Region& region, const RewriteRule& rule = keep);

// The same, after rewriting the regions of each While and Case.
RegionPtr rewrite_nested(const Region& region, const RewriteRule& rule);

// For each op, by id, whether `roots` or the region's effects depend on it.
std::vector<bool> needed_by(const Region& region, const Values& roots);

// Applies a combiner, or any region of scalar arithmetic, to whole tensors of one shape.
Values map_scalars(Builder& b, const Region& region, const Values& arguments);

}  // namespace kermes::ir
