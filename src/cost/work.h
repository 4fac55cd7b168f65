// Reads a kernel's work off its instructions, so that a new schedule needs no formula of its own.
#pragma once

#include "cost/model.h"
#include "kernel/kernel.h"

namespace kermes::cost {

// All but `memory_bytes`, which is the fusion's. Its flops say how long a loop is that depends on
// data.
Work count_work(const kernel::Kernel& kernel, const kernel::Gpu& gpu, double product_flops = 0);

}  // namespace kermes::cost
