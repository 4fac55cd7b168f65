// The right operand of a product, packed in a thread's scratch memory as a row of panels that are
// each one tile wide, and the loop that multiplies a tile of registers by one of them.
#pragma once

#include "schedule/host/loops.h"
#include "schedule/host/tiling.h"

namespace kermes::schedule::host {

class Panels {
 public:
  using Element = std::function<kernel::Value(const Index& row, const Index& column)>;

  // There is room for Tiling::block_depth rows of Tiling::task_columns.
  Panels(kernel::Builder& b, std::string name, ir::ElementType type, const Tiling& tiling);

  // Tiles at the edges are computed whole. What they make of the padding is never used, but
  // leftover bits that happen to be denormal would be slow.
  void clear_padding(const Part& columns);
  void pack(const Part& depth, const Part& columns, const Element& right);

  // Variables that hold zero, row by row, and the place in the tile of the i-th.
  kernel::Values new_tile();
  Index row_of(int i) const { return i / vectors(); }
  Index column_of(int i) const { return i % vectors() * t_.lanes + b_.lanes(t_.lanes); }
  // Adds the product of `left` and the panel at column `n`. All count from the start of the block.
  void multiply(const kernel::Values& tile, const Part& depth, const Index& n, const Element& left);

 private:
  int vectors() const { return t_.tile_columns / t_.lanes; }
  Index at(const Index& k, const Index& n) const;
  void pack_transposed(const Part& depth, const Part& columns, const Element& right);

  kernel::Builder& b_;
  const Tiling& t_;
  ir::ElementType type_;
  kernel::ArrayRef array_;
};

// Stores zeros in `count` elements from `first` on.
void clear(kernel::Builder& b, const kernel::ArrayRef& array, const Index& first, int64_t count,
           int lanes);

}  // namespace kermes::schedule::host
