// The rules of the kernel IR, as code. Builder::finish applies them to every kernel, so a
// schedule's mistake is an error that names the instruction, and not wrong machine code.
#pragma once

#include "kernel/kernel.h"

namespace kermes::kernel {

// Throws an internal error for the first rule that is broken.
void verify(const Kernel& kernel);

}  // namespace kermes::kernel
