// The fused updates whose XLA forms treat a NaN otherwise than the CPU's.
#pragma once

namespace kermes::tensorflow {

void register_optimiser_kernels();

}  // namespace kermes::tensorflow
