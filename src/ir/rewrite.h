// Regions are immutable, so a pass makes a new one, op by op.
#pragma once

#include <functional>

#include "ir/builder.h"

namespace kermes::ir {

// Given an op whose operands are already in the new region, returns the values to use for it.
using RewriteRule = std::function<Values(Builder&, Op)>;

// The rule that changes nothing.
Values keep(Builder& b, Op op);

// Adds to `b` the ops that the region's results or `also_needed` depend on, with `arguments` for
// its parameters. Dead ops are not copied, so every rewrite is also dead code elimination (DCE).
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
