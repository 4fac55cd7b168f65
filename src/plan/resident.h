// The body of a Resident has a plan of its own, whose steps all run inside one kernel.
#pragma once

#include "plan/plan.h"

namespace kermes::plan {

struct ResidentPlan {
  explicit ResidentPlan(const ir::Op& resident);

  int64_t count;  // How many times the body runs.
  Plan plan;
  // For each buffer, the one whose array it uses: itself, or an earlier temporary.
  std::vector<BufferId> owners;
  // The temporaries and constants that are too large for a group's own memory. Each is a further
  // argument of the kernel, `count` times its size.
  std::vector<BufferId> spilled;
};

}  // namespace kermes::plan
