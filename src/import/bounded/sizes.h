// Bounded dynamic shapes: tensors whose sizes only the run decides. The IR has static shapes, so
// such a tensor is stored at its bounds, with its elements at the start of each dimension and
// anything at all in the rest, the padding. Its sizes are scalars that are computed beside it.
//
// While a program is read, the two travel as one value, so that calls and tuples need not know of
// them. That value is a Barrier on the tensor and its sizes. No op ever takes it as an operand,
// and so the first pass drops it as dead code.
#pragma once

#include "ir/term.h"

namespace kermes::import::bounded {

// For each dimension a scalar from 0 to the bound, or no value if the size is the bound.
using Sizes = ir::Values;
inline constexpr ir::ElementType kSize = ir::ElementType::I64;

bool has_sizes(ir::Value x);
bool any_has_sizes(const ir::Values& values);
Sizes sizes_of(ir::Value x);
ir::Value stored(ir::Value x);  // Without its sizes, for ops to read.
// Sizes that constants decide are folded, and dropped if they equal the bound.
ir::Value with_sizes(ir::Builder& b, ir::Value x, const Sizes& sizes);

ir::Term size_or_bound(ir::Builder& b, ir::Value size, int64_t bound);
ir::Term fitted(ir::Term size, int64_t bound);  // Any integer, as a size.

// Takes values across the edge of a region, as the tensors followed by their sizes.
class Carrier {
 public:
  explicit Carrier(const ir::Values& values);

  // Makes room for the sizes of other values of the same types. False if there was room.
  bool widen(const ir::Values& values);

  ir::Values flatten(ir::Builder& b, const ir::Values& values) const;
  ir::Values restore(ir::Builder& b, const ir::Values& flat) const;

 private:
  std::vector<ir::Dims> carried_;  // For each value, the dimensions that have a size.
};

}  // namespace kermes::import::bounded
