// The right operand of a product, packed in a thread's scratch memory as a row of panels that are
// each one tile wide, and the loop that multiplies a tile of registers by one of them.
#pragma once

#include "schedule/host/loops.h"
#include "schedule/host/tiling.h"

namespace kermes::schedule::host {

// A matrix in scratch memory, from its array's base on.
struct Strided {
  kernel::ArrayRef array;
  int64_t row_step = 0, column_step = 1;

  Strided from(const Index& row, const Index& column) const {
    return {{array.id, array.base + row * row_step + column * column_step}, row_step, column_step};
  }
};

class Panels {
 public:
  using Element = std::function<kernel::Value(const Index& row, const Index& column)>;

  // There is room for Tiling::block_depth rows of Tiling::task_columns.
  Panels(kernel::Builder& b, std::string name, ir::ElementType type, const Tiling& tiling);

  // Tiles at the edges are computed whole. What they make of the padding is never used, but
  // leftover bits that happen to be denormal would be slow.
  void clear_padding(const Part& columns);
  void pack(const Part& depth, const Part& columns, const Element& right);

  // Stores the product of a tile's `rows` of `left` and the panel at column `n`, which counts from
  // the start of the block. Where `adds` is true, it goes on top of what `sums` hold.
  void multiply(const Strided& left, int rows, const Part& depth, const Index& n,
                const Strided& sums, kernel::Value adds);

 private:
  int vectors() const { return t_.tile_columns / t_.lanes; }
  Index column_of(int v) const { return v * t_.lanes + b_.lanes(t_.lanes); }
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
// block. It counts from the start of the block.
void add_products(kernel::Builder& b, const kernel::Values& tile, const Part& depth,
                  const Panels::Element& left,
                  const std::function<kernel::Values(const Index& k)>& right);

// Runs the fused work on a block of finished sums, which `sum` counts from the block's corner.
void finish_block(Context& c, const Gemm& gemm, const Index& batch, const Part& rows,
                  const Part& columns, const Panels::Element& sum);

// Stores zeros in `count` elements from `first` on.
void clear(kernel::Builder& b, const kernel::ArrayRef& array, const Index& first, int64_t count,
           int lanes);

}  // namespace kermes::schedule::host
