// The ops that slide a window, expanded onto the Windows view: a convolution is a Dot over
// windows, and a pooling is a Reduce over them. Each throws InvalidArgument for bad attributes.
#pragma once

#include "ir/builder.h"

namespace kermes::expand {

// Every list has one entry for each windowed dimension; the reader fills in defaults.
struct Window {
  ir::Dims sizes;  // A convolution takes these from its kernel instead.
  ir::Dims strides, low, high, base_dilations, dilations;
};

struct Convolution {
  Window window;
  ir::Dims reversed;  // Positions in the spatial lists whose window is reversed.
  // Dimension numbers: [batch, feature, spatial...] and [output feature, input feature,
  // spatial...].
  ir::Dims input, kernel, output;
  int64_t feature_groups = 1, batch_groups = 1;
};

ir::Value convolution(ir::Builder& b, ir::Value input, ir::Value kernel, const Convolution& conv,
                      ir::ElementType result);

ir::Values reduce_window(ir::Builder& b, const ir::Values& inputs, const ir::Values& inits,
                         const Window& window, const ir::RegionPtr& combiner);

ir::Value select_and_scatter(ir::Builder& b, ir::Value operand, ir::Value source, ir::Value init,
                             const Window& window, const ir::Region& select,
                             const ir::RegionPtr& scatter);

}  // namespace kermes::expand
