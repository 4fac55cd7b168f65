// The host's newer matrix instructions have been compiled, but no test machine has run them. So
// each proves itself on a small product before a program gets it.
#pragma once

#include "kernel/hardware.h"
#include "plan/plan.h"

namespace kermes::compiler {

// Whether a small product of that type comes out as a plain loop's does.
bool multiplies_rightly(const kernel::Cpu& cpu, ir::ElementType operand);

// `cpu`, less any instruction that `fusion` might use and that fails its trial.
kernel::Cpu with_proven_instructions(kernel::Cpu cpu, const plan::Fusion& fusion);

}  // namespace kermes::compiler
