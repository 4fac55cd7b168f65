// A comparator mostly works on each side alone: JAX's for floats spends twenty ops on making two
// integers, and one on comparing them. That part is done once for each element, before the sort.
#pragma once

#include "ir/builder.h"

namespace kermes::expand {

inline constexpr ir::ElementType kPosition = ir::ElementType::I32;
inline constexpr int64_t kPaddingPosition = INT32_MAX;

struct SortKeys {
  ir::Values keys;  // Of the operands' shape.
  // Takes one element's first position and its keys, then another's. Positions break ties, padding
  // comes last, and swapping the two flips the answer whatever the comparator says.
  ir::RegionPtr precedes;
};

// `comparator` is StableHLO's: it takes a pair of elements from each operand.
SortKeys make_sort_keys(ir::Builder& b, const ir::Values& operands, const ir::Region& comparator);

}  // namespace kermes::expand
