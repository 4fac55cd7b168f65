// A block on its way through shared memory, from some threads to others.
#pragma once

#include "schedule/gpu/block/workgroup.h"
#include "schedule/gpu/tile/swizzle.h"

namespace kermes::schedule::gpu::block {

// All stages of one element type use the same array, so each can be read only until the next.
class Stage {
 public:
  Stage(Workgroup& group, const Share& share, const Layout& readers);

  // As a VectorAt for the readers, but `steps` must be the first of their elements.
  kernel::Value read(int64_t offset, const Steps& steps) const;

 private:
  kernel::Steps as_matrix(const Steps& steps) const;
  ir::Index address(const Layout& layout, int64_t offset, size_t bits) const;

  Workgroup& group_;
  Layout readers_;
  Steps order_;       // All the block's steps, from those that a reader takes at once.
  size_t cell_bits_;  // How many of them make a vector of memory.
  std::pair<Layout, size_t> writers_;
  Swizzle swizzle_;
  kernel::ArrayRef array_;
};

// The same block in another layout.
Share moved(Workgroup& group, const Share& share, const Layout& wanted);

}  // namespace kermes::schedule::gpu::block
