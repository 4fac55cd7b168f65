// Reads a kernel's work off its instructions, so that a new schedule needs no formula of its own.
#pragma once

#include "cost/model.h"
#include "kernel/kernel.h"

namespace kermes::cost {

// All but `memory_bytes`, which is the fusion's. A loop whose length depends on data takes `trips`.
Work count_work(const kernel::Kernel& kernel, const kernel::Gpu& gpu, int64_t trips);

// Masked attention and grouped products have such a loop. This is as many trips as their products
// need.
int64_t guess_trips(const kernel::Kernel& kernel, const kernel::Gpu& gpu, double flops);

}  // namespace kermes::cost
