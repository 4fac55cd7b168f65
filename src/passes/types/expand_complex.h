// Kernels know only real numbers, so each complex tensor becomes two real ones, which vectorise
// and fuse like any other. What the host sees, the program's parameters and results and all that
// is sent or received, keeps its bytes: it gains a last dimension of two parts.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

ir::RegionPtr expand_complex(const ir::Region& main);

}  // namespace kermes::passes
