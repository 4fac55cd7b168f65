// A region as the planner wants it. A Barrier computes nothing, so this takes it out, but remembers
// which ops read through one: jax.checkpoint relies on those not being run early, beside the work
// that they repeat.
#pragma once

#include "ir/op.h"

namespace kermes::plan {

struct Unbarred {
  explicit Unbarred(const ir::Region& barred);

  ir::RegionPtr region;
  // For each op, the first op that may share a kernel with it. Both are ids.
  std::vector<int> earliest;
};

}  // namespace kermes::plan
