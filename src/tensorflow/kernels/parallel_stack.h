// TensorFlow turns tf.parallel_stack into ops that fill one tensor in place. Were they left to the
// CPU, the tensor would be copied to the device before it is filled.
#pragma once

namespace kermes::tensorflow {

void register_parallel_stack_kernels();

}  // namespace kermes::tensorflow
