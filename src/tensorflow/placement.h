// Which ops have a kernel on the device. TensorFlow runs the others on the CPU.
#pragma once

namespace kermes::tensorflow {

// The only XLA back end with which TensorFlow lets a plugin's device serve jit_compile.
constexpr char kCompiler[] = "XLA_GPU_JIT";

void register_kernels();

}  // namespace kermes::tensorflow
