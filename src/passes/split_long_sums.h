// Splits a Reduce or Dot with few results and long sums into partial sums and a second Reduce
// (split-K), so that it fills the device. Likewise a Scan, and a Scatter of many elements into a
// few, such as a histogram, which then also keeps its digits. See Options::parallel_results.
#pragma once

#include "passes/pipeline.h"

namespace kermes::passes {

ir::RegionPtr split_long_sums(const ir::Region& region, const Options& options);

bool is_long_sum(const ir::Op& op, const Options& options);

}  // namespace kermes::passes
