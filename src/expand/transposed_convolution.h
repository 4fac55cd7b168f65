// A convolution whose input is dilated by s, as a transposed one's is, without multiplying the
// zeros. Each result meets only every s-th tap of the kernel, and which ones is its phase. So each
// phase is a plain convolution with a small kernel, and the results take turns among the phases.
#pragma once

#include <functional>

#include "expand/windows.h"

namespace kermes::expand {

// The arguments must be those of a valid convolution, whose kernel has been reversed already.
bool has_phases(ir::Value input, ir::Value kernel, const Convolution& conv, const ir::Type& result);

// Convolves an input that needs no padding or dilating with a tensor of kernels, which has twice
// the rank of one. The leading half of its dimensions lead the result too.
using Convolve = std::function<ir::Value(ir::Value input, ir::Value kernels)>;

ir::Value by_phases(ir::Builder& b, ir::Value input, ir::Value kernel, const Convolution& conv,
                    const ir::Type& result, const Convolve& convolve);

}  // namespace kermes::expand
