// Independent loops in one kernel, which saves launches.
#pragma once

#include "plan/groups.h"

namespace kermes::plan {

std::vector<Group> bundled(std::vector<Group> groups, const ir::Region& region);

}  // namespace kermes::plan
