// Results whose sizes only the run decides. A program leaves each one's elements at the start of
// a buffer that is as large as its bounds, and returns the sizes after its results.
#pragma once

#include "runtime/executor/executable.h"

namespace kermes::runtime {

// Waits for the run, and leaves `execution` with the results proper, at their true types and
// bytes. If the run has failed, so have they, and they stay at their bounds.
void apply_sizes(Device& device, const std::vector<ir::RunTimeSize>& sizes,
                 const std::vector<ir::Type>& bounds, Execution& execution);

}  // namespace kermes::runtime
