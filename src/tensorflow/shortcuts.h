// TensorFlow's kernel for an op that runs alone takes longer to find its executable than a small op
// takes to run. So the first run is watched, and the next ones with like inputs repeat it.
#pragma once

#include "tensorflow/kernel.h"

namespace kermes::tensorflow::shortcuts {

PJRT_Api watch(const PJRT_Api& api);

Kernel add(Kernel on_demand);

}  // namespace kermes::tensorflow::shortcuts
