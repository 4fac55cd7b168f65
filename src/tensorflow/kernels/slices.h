// Reading and writing slices. XLA would compile again for each offset, and refuses to write with a
// stride or a value that must be broadcast.
#pragma once

#include "tensorflow/kernel.h"

namespace kermes::tensorflow {

Wrapper find_slice_kernel(std::string_view op);  // Null for other ops.

}  // namespace kermes::tensorflow
