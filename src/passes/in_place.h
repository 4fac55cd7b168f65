// Whether the planner will be able to keep a loop's large arrays where they are.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

// Whether every array of more than `elements` that the loop changes is a carry which is changed in
// place, through any loops and branches within.
bool changes_in_place(const ir::Op& loop, int64_t elements);

}  // namespace kermes::passes
