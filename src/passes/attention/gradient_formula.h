// The weights of a sum over scores, and where a mask makes them zero.
#pragma once

#include "passes/attention/gradient_pattern.h"

namespace kermes::passes {

// Fills in the pattern's formulas and its mask.
void write_gradient_formula(Tracer& tracer, const Scores& scores, GradientPattern& pattern);

}  // namespace kermes::passes
