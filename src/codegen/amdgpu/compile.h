// Machine code for AMD GPUs. May be called from many threads at once.
#pragma once

#include <span>
#include <string>

#include "codegen/dump.h"
#include "kernel/hardware.h"
#include "kernel/kernel.h"

namespace kermes::codegen::amdgpu {

// The bytes of a linked code object, version 5, whose kernel descriptor is the symbol
// "<kernel.name>.kd". Its kernel arguments are one 64-bit pointer for each argument array, in
// order, and nothing hidden. It is launched in one dimension, as `kernel.groups` workgroups of
// exactly `kernel.threads`.
std::string compile(const kernel::Kernel& kernel, const kernel::Gpu& gpu,
                    const Dump& dump = nullptr);

// One code object that holds them all, which only `dump` receives.
void compile_together(std::span<const kernel::Kernel> kernels, const kernel::Gpu& gpu,
                      const Dump& dump);

}  // namespace kermes::codegen::amdgpu
