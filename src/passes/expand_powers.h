// Writes an f32 to a constant power such as 3 or -1.5 with products and a root in f64, whose
// roundings then do not show. That is several times as fast as a logarithm and an exponential, on a
// processor that is quick at f64.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

bool is_simple_power(const ir::Op& op);

ir::RegionPtr expand_powers(const ir::Region& region);

}  // namespace kermes::passes
