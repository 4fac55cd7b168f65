// The small computation with which `kermes doctor` tries a device.
#pragma once

#include <optional>

#include "runtime/device.h"

namespace kermes::commands {

// Uploads a matrix, compiles and runs a product and a sum, and checks what comes back. Returns what
// went wrong, if anything did.
std::optional<std::string> smoke_test(const std::shared_ptr<runtime::Device>& device);

}  // namespace kermes::commands
