// Measuring one workload on a device, for `kermes bench`.
#pragma once

#include <optional>

#include "commands/workloads.h"
#include "runtime/device.h"

namespace kermes::commands {

struct Measurement {
  std::string shape, unit;
  std::optional<double> seconds;                // Of one run.
  std::optional<double> value, peak, estimate;  // In `unit`.
  std::string problem;                          // If there is one, nothing was measured.
};

// The size doubles for as long as a run is brief and memory is plentiful, so a slow device takes
// little longer than a fast one. At each size, the result is checked before anything is timed.
Measurement measure(const std::shared_ptr<runtime::Device>& device, const Workload& workload);

}  // namespace kermes::commands
