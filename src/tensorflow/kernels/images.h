// Resizing and patches, as gathers. XLA's forms are products with zeros and ones, which spread a
// NaN or an infinity to other pixels, and round large integers.
#pragma once

namespace kermes::tensorflow {

void register_image_kernels();

}  // namespace kermes::tensorflow
