// The two ops that walk along an axis: Scan and BitonicSort.
#pragma once

#include "ir/builder.h"

namespace kermes::ir {

// Inputs are [outer, length, inner]. A result combines its own element with all before it along
// `length`, or all after it. The combiner is a Reduce's, and the initial values may count often.
inline Values scan(Builder& b, const Values& inputs, const Values& inits, RegionPtr combiner,
                   bool is_reversed) {
  Op op{Opcode::Scan, joined(inputs, inits), types_of(inputs), Scanning{is_reversed}};
  op.regions = {std::move(combiner)};
  return b.add(std::move(op)).results();
}

// The most that a BitonicSort may hold of one row, over all its inputs, so that the row fits in
// shared memory.
inline constexpr int64_t kMaxSortBytes = 32 << 10;

// Inputs are [rows, length], the length a power of two. `precedes` takes N scalars, then N more,
// and gives a Bool. It is not stable. Rows that are known to be bitonic take only the last merge.
inline Values sort_rows(Builder& b, const Values& inputs, RegionPtr precedes, bool is_bitonic) {
  Op op{Opcode::BitonicSort, inputs, types_of(inputs), BitonicStage{is_bitonic}};
  op.regions = {std::move(precedes)};
  return b.add(std::move(op)).results();
}

}  // namespace kermes::ir
