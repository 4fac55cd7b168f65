// Writes the regions of a grid's item, op by op.
#pragma once

#include "schedule/gpu/block/arrays.h"

namespace kermes::schedule::gpu::block {

// `arrays` has one for each of the body's parameters but the item's number.
void write_item(Workgroup& group, const ir::Region& body, const Arguments& arrays,
                const Index& item);

}  // namespace kermes::schedule::gpu::block
