// The threads and the shared memory of a grid's workgroup, which may run many products in turn.
#pragma once

#include "kernel/hardware.h"
#include "kernel/kernel.h"
#include "plan/plan.h"

namespace kermes::schedule::gpu {

// A tile's barriers need every thread, so there are no more than the smallest product can use.
int grid_threads(const plan::Plan& body, const kernel::Gpu& gpu);

// Lets the fusions of a Resident take turns with the shared arrays that their schedules declared.
void reuse_shared_arrays(kernel::Kernel& kernel);

}  // namespace kermes::schedule::gpu
