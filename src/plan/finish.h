// From a draft, with a buffer for every value and a fusion for every launch, to the plan.
#pragma once

#include "plan/plan.h"

namespace kermes::plan {

struct Draft {
  Plan plan;
  std::vector<BufferId> merged_into;  // For each buffer: itself, or one that stands for it.
  Options options;
};

BufferId add_buffer(Draft& draft, const ir::Type& type, Buffer buffer);

// Applies the merges, shares equal fusions, and places the temporaries.
Plan finish(Draft draft);

}  // namespace kermes::plan
