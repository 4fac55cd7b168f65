// Common subexpression elimination (CSE). Then drops the barriers whose job was to prevent it.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

ir::RegionPtr merge_duplicates(const ir::Region& region);

}  // namespace kermes::passes
