// The ops that slide a window, expanded onto the Windows view: a convolution is a Dot over windows
// (an implicit GEMM: the im2col matrix is only a view), and a pooling is a Reduce over them. Each
// throws InvalidArgument for bad attributes.
#pragma once

#include "ir/convolution.h"

namespace kermes::expand {

using ir::Convolution;
using ir::Window;

ir::Value convolution_as_dots(ir::Builder& b, ir::Value input, ir::Value kernel,
                              const Convolution& conv, ir::ElementType result);

ir::Values reduce_window(ir::Builder& b, const ir::Values& inputs, const ir::Values& inits,
                         const Window& window, const ir::RegionPtr& combiner);

ir::Value select_and_scatter(ir::Builder& b, ir::Value operand, ir::Value source, ir::Value init,
                             const Window& window, const ir::Region& select,
                             const ir::RegionPtr& scatter);

}  // namespace kermes::expand
