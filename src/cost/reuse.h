// How much of what a plan's kernels read is still in the last-level cache.
#pragma once

#include "kernel/hardware.h"
#include "plan/plan.h"

namespace kermes::cost {

// By fusion, the share of its bytes that the cache serves when the plan runs again and again.
// `bytes` has what each moves in one launch.
std::vector<double> cached_shares(const plan::Plan& plan, const std::vector<double>& bytes,
                                  const kernel::Gpu& gpu);

}  // namespace kermes::cost
