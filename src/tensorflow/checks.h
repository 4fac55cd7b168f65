// XLA raises no errors: it clamps or drops a bad index, and divides by zero. So an op that runs
// alone has its inputs checked first, which waits for them.
#pragma once

#include "tensorflow/kernel.h"

namespace kermes::tensorflow {

// Successive indices select from dimensions of these sizes, in a cycle.
void require_in_range(std::string_view name, const std::vector<int64_t>& indices,
                      const Dims& sizes);

Wrapper find_check(std::string_view op);  // Empty if the op needs none.

}  // namespace kermes::tensorflow
