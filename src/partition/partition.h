// The SPMD partitioner: from a program on whole arrays to the one that each device runs on its
// shards of them.
#pragma once

#include "ir/op.h"

namespace kermes::partition {

// The result has no op of the kind Annotation, and its shardings are all decided. `machines`
// says where each rank is, if not all are in one.
ir::Program partition(const ir::Program& program, const ir::Dims& machines);

}  // namespace kermes::partition
