// Max pooling, with the CPU's choices where a window holds a NaN or a tie.
#pragma once

namespace kermes::tensorflow {

void register_pooling_kernels();

}  // namespace kermes::tensorflow
