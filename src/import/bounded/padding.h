// Ways to keep the padding of a stored tensor out of a result.
#pragma once

#include <functional>

#include "import/bounded/sizes.h"

namespace kermes::import::bounded {

// True for each element of a tensor of `dims` that is not padding.
ir::Term is_within(ir::Builder& b, const ir::Dims& dims, const Sizes& sizes);

// `x` with the scalar `fill` for its padding.
ir::Value masked(ir::Builder& b, ir::Value x, const Sizes& sizes, ir::Value fill);

// Position i of `dim` gets what is at position source(i), or at the nearest that exists.
using Source = std::function<ir::Term(ir::Term position, ir::Term size)>;
ir::Value rearranged(ir::Builder& b, ir::Value x, int64_t dim, ir::Value size,
                     const Source& source);

// The padding of `dim` repeats the last element, which is where an index out of range leads.
ir::Value edge_padded(ir::Builder& b, ir::Value x, int64_t dim, ir::Value size);

// A vector that starts with the elements of `x` in row-major order, and the way back.
ir::Value packed(ir::Builder& b, ir::Value x, const Sizes& sizes);
ir::Value unpacked(ir::Builder& b, ir::Value vector, const ir::Dims& dims, const Sizes& sizes);

}  // namespace kermes::import::bounded
