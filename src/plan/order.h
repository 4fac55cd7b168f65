// The order of a region's kernels. It stays the program's, unless that would need a copy of an
// array that is written in place, or another order has a clearly lower peak of memory.
#pragma once

#include "plan/groups.h"

namespace kermes::plan {

// For some of a region's results, the parameter whose memory each is to take.
using Overwrites = std::vector<std::pair<ir::Value, ir::Value>>;

std::vector<Group> ordered(std::vector<Group> groups, const ir::Region& region,
                           const Overwrites& overwrites);

}  // namespace kermes::plan
