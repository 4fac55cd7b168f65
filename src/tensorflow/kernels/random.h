// Kernels for the common random ops. They follow the streams of TensorFlow's own kernels, so a seed
// gives the numbers that it gives on the CPU.
#pragma once

namespace kermes::tensorflow {

void register_random_kernels();

}  // namespace kermes::tensorflow
