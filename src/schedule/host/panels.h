// The right operand of a product, packed in a thread's scratch memory as a row of panels that are
// each one tile wide, and the loop that multiplies a tile of registers by one of them.
#pragma once

#include "kernel/matrix.h"
#include "schedule/host/loops.h"
#include "schedule/host/tiling.h"

namespace kermes::schedule::host {

class Panels {
 public:
  static constexpr int kUnroll = 4;  // Of the loop that runs at the processor's peak.
  using Element = std::function<kernel::Value(const Index& row, const Index& column)>;

  // There is room for Tiling::block_depth rows of Tiling::task_columns.
  Panels(kernel::Builder& b, std::string name, ir::ElementType type, const Tiling& tiling);

  // Tiles at the edges are computed whole. What they make of the padding is never used, but
  // leftover bits that happen to be denormal would be slow.
  void clear_padding(const Part& columns);
  void pack(const Part& depth, const Part& columns, const Element& right);

  // A vector at a place that counts from the start of the block.
  kernel::Value load(const Index& k, const Index& n) const { return b_.load(array_, at(k, n)); }

  // Variables that hold zero, row by row, and the place in the tile of the i-th.
  kernel::Values new_tile();
  Index row_of(int i) const { return i / vectors(); }
  Index column_of(int i) const { return i % vectors() * t_.lanes + b_.lanes(t_.lanes); }
  // Adds the product of `left` and the panel at column `n`. All count from the start of the block.
  void multiply(const kernel::Values& tile, const Part& depth, const Index& n, const Element& left);

 private:
  int vectors() const { return t_.tile_columns / t_.lanes; }
  Index at(const Index& k, const Index& n) const;
  void pack_by_lines(const Part& depth, const Part& columns, const Element& right);
  void pack_transposed(const Part& depth, const Part& columns, const Element& right);

  kernel::Builder& b_;
  const Tiling& t_;
  ir::ElementType type_;
  int64_t margin_;  // Rows around each panel, for what cover_runs writes beyond a block.
  kernel::ArrayRef array_;
};

// Adds left(row, k) * right(k)[v] to the variables of `tile`, which lie row by row, for each k of a
// block. It counts from the start of the block. With an instruction, each element is a word of its
// operands.
void add_products(kernel::Builder& b, const kernel::Values& tile, const Part& depth, int unroll,
                  const Panels::Element& left,
                  const std::function<kernel::Values(const Index& k)>& right,
                  const std::optional<kernel::MatrixInstruction>& instruction = {});

// Runs the fused work on a block of finished sums, which `sum` counts from the block's corner.
void finish_block(Context& c, const Gemm& gemm, const Index& batch, const Part& rows,
                  const Part& columns, const Panels::Element& sum);

// Stores zeros in `count` elements from `first` on.
void clear(kernel::Builder& b, const kernel::ArrayRef& array, const Index& first, int64_t count,
           int lanes);

}  // namespace kermes::schedule::host
