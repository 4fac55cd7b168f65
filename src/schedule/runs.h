// How an operand of a matrix product lies in memory.
#pragma once

#include <cstdint>

namespace kermes::schedule {

// How many elements in a row are neighbours in memory along each axis; 1 if none are. Runs begin at
// multiples of their length.
struct Runs {
  int64_t outer = 1;  // Along m for the left operand, and along n for the right.
  int64_t depth = 1;  // Along k.
};

}  // namespace kermes::schedule
