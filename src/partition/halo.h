// Halo exchange: for shifts and sliding windows along a dimension that is cut, a device needs only
// the edges of other blocks. A padded or sliced array seldom has equal blocks, so such ops are
// looked through, back to arrays that have. That covers rolls, stencils, and "same" convolutions
// and pooling.
#pragma once

#include <functional>
#include <unordered_set>

#include "partition/reshard.h"
#include "partition/sharding_rule.h"

namespace kermes::partition {

// The values of a region that is being partitioned.
struct Arrays {
  std::function<ir::Sharding(ir::Value)> current_sharding;
  std::function<ir::Value(ir::Value, const ir::Sharding&)> get;
  std::unordered_set<ir::Value> shifted;  // Made by with_halo, and so not to be looked through.
};

// The nearest array behind a shift or a window whose dimensions the op's result spans exactly (size
// times stride), and the sharding rule that links that array to the result.
std::optional<std::pair<ir::Value, ShardingRule>> spanned_by(const ir::Op& op);

// Nothing unless `op` shifts or slides along a cut dimension, and spans as much as it reads.
std::optional<Block> with_halo(const LocalDevice& device, Arrays& arrays, const ir::Op& op);

}  // namespace kermes::partition
