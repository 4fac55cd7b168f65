// Ops that look for the largest or smallest floats, whose XLA forms treat NaN or -0 otherwise than
// the CPU's.
#pragma once

namespace kermes::tensorflow {

void register_extremum_kernels();

}  // namespace kermes::tensorflow
