// How an op's work may be cut, in the manner of an einsum: each dimension of each operand and
// result is made of factors, and cutting a factor cuts all the dimensions that have it.
#pragma once

#include "ir/axes.h"
#include "ir/op.h"

namespace kermes::partition {

struct Factor {
  enum class Kind {
    Parallel,  // Each device makes its own block of the results.
    Reduced,   // Each device makes a term of the results.
    Whole,     // The op cannot be cut so, but its arrays are best sharded alike.
  };
  int64_t size = 1;
  Kind kind = Kind::Parallel;
  bool is_indexed = false;  // By data, so that a block must be one range.
};

using Cuts = std::vector<ir::Axes>;  // For each factor.

struct ShardingRule {
  // The axes of a dimension, given to its factors as far as they divide them.
  void project(const ir::Axes& axes, const ir::Dims& dim, Cuts& cuts) const;
  ir::Axes axes_of(const ir::Dims& dim, const Cuts& cuts) const;  // The reverse.

  // The arrays, from the one whose sharding counts most.
  ir::Dims by_weight(const std::vector<ir::Type>& types) const;

  std::vector<Factor> factors;
  // For each operand and then each result, for each dimension, its leading factors, major first.
  std::vector<std::vector<ir::Dims>> arrays;

  bool is_sum = false;  // Terms are added up, and then
  ir::Dims addends;     // these operands must be in only one of them.
  // Sets of operands in which the op is linear, so that they need not be reduced first.
  std::vector<ir::Dims> linear;
  // The array whose sharding the others follow. Otherwise it is the largest.
  std::optional<size_t> leader;
};

// An op that it does not know has no factors, and so is computed whole on every device.
ShardingRule rule_for(const ir::Op& op);

// For arrays that are best sharded alike.
ShardingRule alike(const ir::Dims& dims, size_t count);

}  // namespace kermes::partition
