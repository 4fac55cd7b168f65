// The ops that combine the elements of several threads.
#pragma once

#include "schedule/gpu/block/scope.h"

namespace kermes::schedule::gpu::block {

Share product(Workgroup& group, Scope& scope, const ir::Op& dot);
Share reduction(Workgroup& group, Scope& scope, const ir::Op& reduce);

}  // namespace kermes::schedule::gpu::block
