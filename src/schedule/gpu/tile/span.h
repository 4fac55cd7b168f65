// The indices that one tile covers along an axis. A last tile that would stick out is moved back
// over its neighbour, so that no read needs a test; it owns only what the neighbour does not.
#pragma once

#include "schedule/gpu/grid.h"

namespace kermes::schedule::gpu {

class Span {
 public:
  Span(kernel::Builder& b, const Index& tile, int size, int64_t extent);

  // The indices of a vector, always within the axis. `offset` counts from the start of the tile,
  // and is a multiple of `lanes`; so is the extent, if it is shorter than the tile.
  Index at(const Index& offset, int lanes) const;
  // Whether those elements are this tile's own. Null for always.
  kernel::Value owns(const Index& offset, int lanes) const;

 private:
  kernel::Builder& b_;
  int size_;
  int64_t extent_;
  Index first_, first_owned_;
};

}  // namespace kermes::schedule::gpu
