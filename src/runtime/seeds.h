// Where a program with XLA's `rng` op gets its seed for each run. One source serves the process.
#pragma once

#include <cstdint>
#include <optional>

namespace kermes::runtime {

uint64_t next_seed();

// From now on the seeds follow from `start`. Without one they are unpredictable, as at first.
void restart_seeds(std::optional<uint64_t> start);

}  // namespace kermes::runtime
