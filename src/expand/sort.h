// A stable sort of any length, from BitonicSort ops on blocks of at most `block_bytes`.
#pragma once

#include "ir/builder.h"

namespace kermes::expand {

// The first `kept` along `dim` of each operand, once sorted by StableHLO's kind of comparator.
ir::Values sort(ir::Builder& b, const ir::Values& operands, int64_t dim,
                const ir::Region& comparator, int64_t kept, int64_t block_bytes);

}  // namespace kermes::expand
