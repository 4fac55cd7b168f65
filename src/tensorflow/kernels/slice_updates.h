// Assignment to a slice. XLA's form refuses a stride, and a value that must be broadcast.
#pragma once

#include "tensorflow/kernel.h"

namespace kermes::tensorflow {

Wrapper find_slice_update(std::string_view op);  // Empty for other ops.

}  // namespace kermes::tensorflow
