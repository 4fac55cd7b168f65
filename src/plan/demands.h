// How each op's result is read, which decides whether it is worth storing.
#pragma once

#include "ir/op.h"

namespace kermes::plan {

// Free to inline anywhere, so whoever reads it really reads its first operand.
bool is_transparent(const ir::Op& op);

inline constexpr int kManyReaders = 64;

struct Demand {
  int readers = 0;              // Counted up to kManyReaders.
  bool is_repeated = false;     // Some reader takes each element several times,
  bool is_factor = false;       // or multiplies by it.
  bool feeds_a_factor = false;  // Element by element.
  bool is_virtual = false;      // It makes a RaggedDot's operand.
  int last_reader = 0;          // An op's id.
  int other_reader = 0;         // The last but one.
  int last_dependent = 0;       // The last reader past all element-wise work.
};

// By op. `is_root` has those that must be stored.
std::vector<Demand> find_demands(const ir::Region& region, const std::vector<bool>& is_root);

}  // namespace kermes::plan
