// A sum over all pairs of short vectors, such as the forces on bodies, becomes one Reduce with an
// input for each component. Lanes then run along the pairs, and the components share their work.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

bool sums_short_vectors(const ir::Op& op);

ir::RegionPtr split_components(const ir::Region& region);

}  // namespace kermes::passes
