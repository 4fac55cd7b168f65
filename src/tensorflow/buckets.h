// Every new shape is a new program. So where the number of an op's rows keeps changing, as it does
// after a mask, small inputs are padded to a power of two, and the results are cut back.
#pragma once

#include "tensorflow/kernel.h"

namespace kermes::tensorflow {

Kernel bucketed(const Node& node, Kernel kernel);

// The input with this many rows: its own, and then its first ones again. At most twice as many.
Buffer repeat_rows(const Call& call, int input, int64_t rows);

}  // namespace kermes::tensorflow
