// The tile layer: a workgroup loads panels of two operands, multiplies them, and stores its tile of
// the result. It knows nothing of fusions. Whoever writes a kernel supplies the elements, and takes
// the sums.
#pragma once

#include "schedule/gpu/tile/accumulators.h"

namespace kermes::schedule::gpu {

// The sums stay in the threads' registers while panels of both operands pass through shared memory.
// The next panels are on their way from global memory while these are multiplied.
class TileProduct {
 public:
  struct Place {
    Index batch, row, column;  // The last two count tiles.
  };

  // How many workgroups a product takes, and the tile of each, in an order that suits the L2 cache.
  static int64_t count(const ProductShape& shape, const Tiling& tiling);
  static Place place(kernel::Builder& b, const kernel::Gpu& gpu, const ProductShape& shape,
                     const Tiling& tiling, const Index& group);

  TileProduct(kernel::Builder& b, const kernel::Gpu& gpu, const Tiling& tiling, const Place& place,
              Panel::Operand left, Panel::Operand right, const Index& thread);

  // Up to that block of Tiling::depth terms.
  void multiply(const Index& last);

  // Receives a vector of sums along n. The place is always within the result, but where `is_owned`
  // is false it is another tile's. Null means always.
  using Store = std::function<void(const Index& m, const Index& n, kernel::Value sums,
                                   kernel::Value is_owned)>;
  // Unless `unrolled`, `write` is emitted for one row of fragments, in a loop.
  void store(bool unrolled, const Store& write);

 private:
  Panel::Block block_of(const Span& outer, const Index& block, const Index& buffer) const;
  void fetch(const Index& block, const Index& buffer);
  void store_to_shared(const Index& block, const Index& buffer);
  void synchronise();
  void multiply_steps(int steps, const Index& buffer);

  kernel::Builder& b_;
  const kernel::Gpu& gpu_;
  const Tiling& t_;
  int64_t height_, width_, depth_;  // Of the whole product.
  Span rows_, columns_;
  Panel left_, right_;
  Accumulators sums_;
};

}  // namespace kermes::schedule::gpu
