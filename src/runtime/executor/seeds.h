// Where a program with XLA's `rng` op gets its seed for each run. One source serves the process.
#pragma once

#include <cstdint>
#include <optional>

namespace kermes::runtime {

uint64_t next_seed();
// For a deterministic program. Each `sequence` has seeds of its own, so that they do not depend on
// which of several threads draws first.
uint64_t next_repeatable_seed(uint64_t sequence);

// From now on the seeds follow from `start`. Without one they are as at first: unpredictable,
// or if they are repeatable, as from 0.
void restart_seeds(std::optional<uint64_t> start);

}  // namespace kermes::runtime
