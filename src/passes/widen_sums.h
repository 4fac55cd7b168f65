// Makes reductions, windows, scans and scatters accumulate in a type that keeps their digits. In
// bf16 a sum of ones would stop growing at 256, so floats narrower than f32 accumulate in f32. Long
// f32 sums that no schedule sums in blocks accumulate in f64.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

// The type that an op should accumulate in, if that is not its own.
std::optional<ir::ElementType> wider_accumulator(const ir::Op& op);

ir::RegionPtr widen_sums(const ir::Region& region);

}  // namespace kermes::passes
