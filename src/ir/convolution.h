// The Convolution op, with StableHLO's semantics. Both operands have one element type.
#pragma once

#include "ir/builder.h"

namespace kermes::ir {

Value convolution(Builder& b, Value input, Value kernel, Convolution conv, ElementType result);

// For the verifier: what is wrong with a convolution, or null.
const char* broken_rule(const Convolution& conv, const Type& input, const Type& kernel);

// Whether each list but that of the sizes has `rank` entries.
bool has_rank(const Window& window, size_t rank);

}  // namespace kermes::ir
