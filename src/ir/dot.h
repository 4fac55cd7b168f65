// A Dot seen as a batch of matrix products.
#pragma once

#include "ir/op.h"

namespace kermes::ir {

// The labels of a Dot by the part that they play, each list ascending.
struct DotLabels {
  explicit DotLabels(const Op& dot);
  int64_t extent(const Dims& labels) const { return product(pick(sizes, labels)); }

  Dims batch, lhs_only, rhs_only, summed;
  Dims sizes;  // By label.
};

// Whether `x` is an array's sliding windows, as a convolution's operand is.
bool slides(Value x);

// The type that a Dot multiplies and sums in.
ElementType accumulator_type(const Op& dot);

}  // namespace kermes::ir
