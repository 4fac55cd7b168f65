// Kernels for sparse-times-dense products and sums over segments, for which XLA has none. All are
// one program, which adds rows of a dense array into rows of the result. Which rows is decided on
// the host, where TensorFlow's sparse ops leave their indices, and is checked as on the CPU.
#pragma once

namespace kermes::tensorflow {

void register_segment_kernels();

}  // namespace kermes::tensorflow
