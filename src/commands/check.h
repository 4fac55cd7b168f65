// Running one of StableHLO's test files.
#pragma once

#include <vector>

#include "import/source.h"
#include "runtime/device.h"

namespace kermes::commands {

// Runs each part of the file, between its `// -----` lines, as a program of its own. Returns what
// went wrong, which is nothing if the file passes.
std::vector<std::string> check(const std::shared_ptr<runtime::Device>& device,
                               const import::Source& file);

}  // namespace kermes::commands
