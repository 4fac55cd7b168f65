// A loop nest whose results are contiguous along its last axis, and some of whose inputs are
// contiguous along another. Those are read along their own axis, and transposed in a tile.
#pragma once

#include "schedule/analysis.h"

namespace kermes::schedule {

struct Transposition {
  Dims sizes;         // Of the nest's axes.
  size_t across = 0;  // The other axis.
  // To be read along it. Each is needed only at the element being computed, so it may be bound.
  ir::Values turned;
};

// For a nest over `axes` that computes `values` element by element.
std::optional<Transposition> find_transposition(const plan::Fusion& fusion,
                                                const ir::Values& values,
                                                const std::vector<Probe::Axis>& axes);

}  // namespace kermes::schedule
