// Common subexpression elimination (CSE).
#pragma once

#include "ir/op.h"

namespace kermes::passes {

ir::RegionPtr merge_duplicates(const ir::Region& region);

}  // namespace kermes::passes
