// Which ops have a kernel on the device. TensorFlow runs the others on the CPU.
#pragma once

namespace kermes::tensorflow {

void register_kernels();

}  // namespace kermes::tensorflow
