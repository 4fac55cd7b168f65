// The fused updates that XLA lacks, or in which it treats a NaN otherwise than the CPU.
#pragma once

namespace kermes::tensorflow {

void register_optimiser_kernels();

}  // namespace kermes::tensorflow
