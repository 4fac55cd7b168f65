// The names of kernels, from the code objects that ROCr has loaded into a card's memory.
#pragma once

#include <optional>
#include <string>

#include "isa/dispatch.h"

namespace kermes::sim {

// Empty if no ELF image in `memory` has a symbol for the kernel descriptor at `descriptor`.
std::optional<std::string> kernel_name(const isa::Allocation& memory, uint64_t descriptor);

}  // namespace kermes::sim
