// PTX for NVIDIA GPUs, which their driver compiles. May be called from many threads at once.
#pragma once

#include <span>
#include <string>

#include "codegen/dump.h"
#include "kernel/hardware.h"
#include "kernel/kernel.h"

namespace kermes::codegen::nvptx {

// The text of a module of PTX 8.1, whose entry is `kernel.name`. Its parameters are one 64-bit
// pointer for each argument array, in order. It is launched in one dimension, as `kernel.groups`
// blocks of exactly `kernel.threads`, with `shared_bytes(kernel)` of dynamic shared memory.
std::string compile(const kernel::Kernel& kernel, const kernel::Gpu& gpu,
                    const Dump& dump = nullptr);

// One module that holds them all, which only `dump` receives.
void compile_together(std::span<const kernel::Kernel> kernels, const kernel::Gpu& gpu,
                      const Dump& dump);

int64_t shared_bytes(const kernel::Kernel& kernel);

}  // namespace kermes::codegen::nvptx
