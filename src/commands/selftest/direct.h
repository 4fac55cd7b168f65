// Running kernels that no program would be sure to get, past the planner.
#pragma once

#include "commands/selftest/comparison.h"
#include "runtime/backend.h"

namespace kermes::commands::selftest {

runtime::KernelPtr load(runtime::Device& device, const kernel::Kernel& kernel);

// Makes the back end's ordered calls. The addresses are those of the inputs, then of the outputs.
using DirectWork = std::function<void(runtime::Backend& backend, std::span<void* const> addresses)>;

// Returns the outputs.
Arrays run_directly(const DevicePtr& device, const Arrays& inputs,
                    const std::vector<ir::Type>& outputs, const DirectWork& work);

}  // namespace kermes::commands::selftest
