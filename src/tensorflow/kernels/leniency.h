// Arguments that the CPU's kernels take, and XLA's refuse.
#pragma once

#include "tensorflow/kernel.h"

namespace kermes::tensorflow {

// For any op. It takes a scalar for a shape or the other way round, and compares tensors that do
// not broadcast, wherever the CPU does.
Kernel lenient(const Node& node, const Kernel& strict);

}  // namespace kermes::tensorflow
