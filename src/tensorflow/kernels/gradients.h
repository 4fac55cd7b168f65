// Gradients of element-wise ops. XLA's forms hide a NaN that the CPU's pass on, make one where the
// CPU's give zero, or take the other slope at a kink.
#pragma once

namespace kermes::tensorflow {

void register_gradient_kernels();

}  // namespace kermes::tensorflow
