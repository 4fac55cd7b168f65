// TensorFlow lowers a complex eigh to one with real eigenvalues, and then reads those as complex.
#pragma once

namespace kermes::tensorflow {

// Gives the compiler a lowering that converts them, and that it prefers to its own.
void register_eigenvalue_lowerings();

}  // namespace kermes::tensorflow
