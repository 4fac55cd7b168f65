// With dP = dO V^T and O = P V, the sum of dP * P over the keys is that of dO * O over a head. It
// holds whatever P is, so it is enough that the sum's terms have the factors of the forward
// weights.
#pragma once

#include "passes/attention/gradient_pattern.h"

namespace kermes::passes {

std::optional<GradientPattern::Shortcut> find_shortcut(Tracer& tracer, const GradientPattern& sum,
                                                       const AttentionPattern& forward);

}  // namespace kermes::passes
