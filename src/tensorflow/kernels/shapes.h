// Ops that keep the order of their inputs' bytes, and so need no program.
#pragma once

#include "tensorflow/kernel.h"

namespace kermes::tensorflow {

// Null for other ops. What is invalid or out of the ordinary goes to XLA's kernel.
Wrapper find_shape_kernel(std::string_view op);

}  // namespace kermes::tensorflow
