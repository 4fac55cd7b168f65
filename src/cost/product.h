// The work of a tiled matrix product, before any kernel has been written for it.
#pragma once

#include "cost/model.h"
#include "ir/problem_sizes.h"

namespace kermes::cost {

struct ProductTile {
  int rows, columns, depth, threads;
  int64_t shared_bytes;
  ir::ElementType multiplied;  // Wider than the operands, where no instruction takes those.
};

Work product_work(const ir::ProductSizes& sizes, const ProductTile& tile, int result_bytes,
                  const kernel::Gpu& gpu);

// The work of a kernel that adds `parts` arrays of `size` elements.
Work sum_work(int64_t parts, int64_t size, int element_bytes);

}  // namespace kermes::cost
