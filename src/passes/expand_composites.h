// Writes convolutions, sorts and factorisations in the core ops. They stay whole until here, so
// that a target can choose how each is done. This precedes partitioning, which cuts the core ops.
// A custom call that is still needed is an error, since no target has a handler for one.
#pragma once

#include "passes/pipeline.h"

namespace kermes::passes {

// Does nothing to a program that has none.
ir::Program expand_composites(ir::Program program, const Options& options);

}  // namespace kermes::passes
