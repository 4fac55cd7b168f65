// JAX moves work that is the same for every trip out of a scan. For a mask or a broadcast that
// stores a large array to save a few instructions, and hides from attention what the mask is. This
// moves such work back in.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

ir::RegionPtr sink_masks(const ir::Region& region);

}  // namespace kermes::passes
