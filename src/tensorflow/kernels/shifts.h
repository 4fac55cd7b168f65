// Shifts of bits. The CPU clamps the distance to the width of the type, and XLA does not.
#pragma once

namespace kermes::tensorflow {

void register_shift_kernels();

}  // namespace kermes::tensorflow
