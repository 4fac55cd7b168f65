// The ops and types for which XLA's lowering does not give the CPU's results. They run on the CPU,
// unless the adapter has a kernel of its own. tests/tensorflow/test_sweep.py finds them.
#pragma once

#include "tensorflow/definition.h"

namespace kermes::tensorflow {

// The parts of one of XLA's kernels that the device may borrow.
std::vector<Definition> without_misses(Definition definition);

}  // namespace kermes::tensorflow
