#include "cost/product.h"

#include "support/arithmetic.h"

namespace kermes::cost {

Work product_work(const ir::ProductSizes& sizes, const ProductTile& tile, int result_bytes,
                  const kernel::Gpu& gpu) {
  auto [operand, accumulator, batches, m, n, k] = sizes;
  double bytes = byte_size(operand), area = tile.rows * tile.columns,
         trips = ceil_div(k, tile.depth);
  return {.groups = batches * ceil_div(m, tile.rows) * ceil_div(n, tile.columns),
          .threads = tile.threads,
          .shared_bytes = tile.shared_bytes,
          .arithmetic_cycles =
              2 * trips * tile.depth * area / operations_per_cycle(gpu, tile.multiplied),
          .fetched_bytes =
              trips * tile.depth * (tile.rows + tile.columns) * bytes + area * result_bytes,
          .waits = trips,
          .memory_bytes = batches * (bytes * (m + n) * k + double(result_bytes) * m * n)};
}

Work sum_work(int64_t parts, int64_t size, int element_bytes) {
  constexpr int kThreads = 256;
  double each = double(parts + 1) * element_bytes;
  return {.groups = ceil_div(size, kThreads),
          .threads = kThreads,
          .fetched_bytes = each * kThreads,
          .waits = 1,
          .memory_bytes = each * size};
}

}  // namespace kermes::cost
