// Choosing among a fusion's kernels by timing them.
#pragma once

#include "runtime/backend.h"

namespace kermes::runtime {

// Runs them on arrays of their own, after the device's earlier work. Returns the position of the
// fastest, or nothing if the device has no room for the arrays.
std::optional<int> find_fastest(Device& device, const plan::Fusion& fusion,
                                const std::vector<KernelPtr>& kernels);

}  // namespace kermes::runtime
