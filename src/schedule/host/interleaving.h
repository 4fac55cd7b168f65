// A Loop whose results take turns from a few streams: the parts of complex numbers, the phases of
// a transposed convolution, repeated or spaced elements. Each stream is computed in plain vectors,
// and they are shuffled together as they are stored.
#pragma once

#include "schedule/host/loops.h"

namespace kermes::schedule::host {

// Writes nothing, and returns false, for any other Loop. `axes` are those of its nest.
bool try_interleaving(Context& c, const std::vector<Probe::Axis>& axes);

}  // namespace kermes::schedule::host
