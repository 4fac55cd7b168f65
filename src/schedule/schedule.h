// From a fusion to a kernel. These may be called from many threads at once.
#pragma once

#include "ir/problem_sizes.h"
#include "kernel/hardware.h"
#include "kernel/kernel.h"
#include "plan/plan.h"

namespace kermes::schedule {

kernel::Kernel for_host(const plan::Fusion& fusion, const kernel::Cpu& cpu);
// A fusion may have several kernels to choose from, which differ in speed and in the order of their
// sums. Choice 0 is reckoned to be the fastest.
kernel::Kernel for_gpu(const plan::Fusion& fusion, const kernel::Gpu& gpu, int choice = 0);
int gpu_choices(const plan::Fusion& fusion, const kernel::Gpu& gpu);

// The value of passes::Options::parallel_results that suits these schedules.
int64_t parallel_results(const kernel::Cpu& cpu);
int64_t parallel_results(const kernel::Gpu& gpu);

// And those of its product_seconds and attention_fit.
double product_seconds(const ir::ProductSizes& sizes, int64_t parts, const kernel::Gpu& gpu);
ir::Fit attention_fit(const ir::AttentionSizes& sizes, const kernel::Gpu& gpu);

// And that of plan::Options::stays_in_registers.
bool stays_in_registers(const ir::Op& resident, const kernel::Gpu& gpu);

}  // namespace kermes::schedule
