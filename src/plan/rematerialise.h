// A program that would not fit its device computes some arrays a second time, in place of keeping
// them through its peak of memory. It tries short runs of ops first. A loop's stacked results are
// kept.
#pragma once

#include "plan/plan.h"

namespace kermes::plan {

// The first plan that needs at most `memory_bytes`, or else the one that needs least.
Plan make_plan_within(int64_t memory_bytes, const ir::Program& program, const Options& options);

}  // namespace kermes::plan
