// A region as the planner wants it, with its scalars first and no constant overwritten twice.
// A Barrier computes nothing, so this takes it out, but remembers
// which ops read through one: jax.checkpoint relies on those not being run early, beside the work
// that they repeat.
#pragma once

#include <unordered_set>

#include "ir/op.h"

namespace kermes::plan {

struct Unbarred {
  Unbarred(const ir::Region& barred, bool offloads);

  ir::RegionPtr region;
  // For each op, the first op that may share a kernel with it. Both are ids.
  std::vector<int> earliest;
  // A move between memories is a copy that must be stored, or else the Update that stacks it.
  ir::Values moved;
  std::unordered_set<ir::Value> offloaded;
};

}  // namespace kermes::plan
