// What a pass tells a target of an op that it might make, to learn how well that would run.
#pragma once

#include "ir/type.h"

namespace kermes::ir {

struct ProductSizes {
  ElementType operand = ElementType::F32, accumulator = ElementType::F32;
  int64_t batches = 1, rows = 1, columns = 1, depth = 1;
};

// Of an Attention or an AttentionGradient.
struct AttentionSizes {
  ElementType element = ElementType::F32;
  int64_t batches = 1, queries = 1, keys = 1;
  int64_t depth = 1, features = 1;  // The widest.
  int products = 1, values = 1;
};

enum class Fit { None, Spills, Registers };

}  // namespace kermes::ir
