// Data to time kernels on. Zeros would flatter them: a card then draws less power, and runs faster.
#pragma once

#include <string>

#include "ir/type.h"

namespace kermes::runtime {

// The bytes of an array of a real type: floats from -1 to 1, or any integers. They repeat after a
// large prime number of elements, so that a huge array is made as fast as it is copied.
std::string noise(const ir::Type& type, uint32_t seed);

}  // namespace kermes::runtime
