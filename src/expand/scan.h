// Cumulative sums and their like, which JAX sends as a window as long as the axis. Taken
// literally that is quadratic work.
#pragma once

#include "expand/windows.h"

namespace kermes::expand {

// The results of this reduce_window in linear work, if it is a cumulative one.
std::optional<ir::Values> scan_windows(ir::Builder& b, const ir::Values& inputs,
                                       const ir::Values& inits, const Window& window,
                                       const ir::RegionPtr& combiner);

}  // namespace kermes::expand
