// Decides how to cut one op, when its arrays disagree: in the way that moves the fewest bytes.
#pragma once

#include "ir/op.h"

namespace kermes::partition {

struct Choice {
  std::vector<ir::Sharding> arrays;  // What each operand must be, and then what each result is.
  // Along these the devices have terms that are still to be combined, by other than a sum.
  ir::Axes combined;
};

// `shardings` has what each operand is, and then what is preferred for each result.
Choice choose(const ir::Op& op, const std::vector<ir::Sharding>& shardings);

}  // namespace kermes::partition
