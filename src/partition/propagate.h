// Sharding propagation: finds how each value would best be sharded, from the few whose sharding the
// program states.
#pragma once

#include <deque>
#include <unordered_map>

#include "ir/op.h"

namespace kermes::partition {

// These are only preferences: the program is right whatever they are. Those of a loop's or a
// branch's parameters and results agree wherever the op needs them to.
struct PreferredShardings {
  const ir::Sharding& operator[](ir::Value value) const { return *of_values.at(value); }

  std::deque<ir::Sharding> shardings;
  std::unordered_map<ir::Value, ir::Sharding*> of_values;
  std::vector<const ir::Sharding*> of_results;  // The program's.
};

PreferredShardings propagate(const ir::Program& program);

// Whether an op is rematerialised for each use, in the sharding that it wants, and so never moved.
bool is_made_on_demand(const ir::Op& op);

}  // namespace kermes::partition
