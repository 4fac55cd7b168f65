// A Reduction over windows that overlap: a depthwise convolution, or pooling. Each thread takes a
// strip of neighbouring results, and loads what they have in common once.
#pragma once

#include "schedule/gpu/context.h"

namespace kermes::schedule::gpu {

// Writes nothing and returns false if no windows overlap, or if strips would not fill the card.
bool reduce_in_strips(Context& c, const ReductionAxes& axes);

}  // namespace kermes::schedule::gpu
