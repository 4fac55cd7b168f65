#include "schedule/gpu/tile/product.h"

#include "schedule/blocked_sum.h"
#include "support/arithmetic.h"

namespace kermes::schedule::gpu {

using ir::Opcode;
using kernel::Value;

namespace {

constexpr int kBandRows = 8;  // Of tiles.

// Tiles are taken down a band of a few rows before they are taken across it, so that those in
// flight together share panels of both operands. The last band may be lower.
std::pair<Index, Index> in_bands(kernel::Builder& b, const Index& tile, int64_t rows,
                                 int64_t columns) {
  int64_t height = std::min<int64_t>(rows, kBandRows), last_height = rows % height;
  Index band = tile / (height * columns), within = tile % (height * columns);
  if (last_height == 0) return {band * height + within % height, within / height};
  auto choose = [&](const Index& usual, const Index& last, int64_t count) {
    Value is_usual = b.less(band, rows / height);
    return b.index_of(b.math(Opcode::Select, {is_usual, b.value_of(usual), b.value_of(last)}), 0,
                      count - 1);
  };
  return {choose(band * height + within % height, band * height + within % last_height, rows),
          choose(within / height, within / last_height, columns)};
}

}  // namespace

int64_t TileProduct::count(const ProductShape& shape, const Tiling& t) {
  return shape.batches * ceil_div(shape.rows, t.rows.covered()) *
         ceil_div(shape.columns, t.columns.size);
}

TileProduct::Place TileProduct::place(kernel::Builder& b, const kernel::Gpu& gpu,
                                      const ProductShape& shape, const Tiling& t,
                                      const Index& group) {
  int64_t rows = ceil_div(shape.rows, t.rows.covered()),
          columns = ceil_div(shape.columns, t.columns.size);
  Index number = by_chiplet(b, gpu, group, count(shape, t));
  auto [row, column] = in_bands(b, number % (rows * columns), rows, columns);
  return {number / (rows * columns), row, column};
}

TileProduct::TileProduct(kernel::Builder& b, const kernel::Gpu& gpu, const Tiling& t,
                         const Place& place, Panel::Operand left, Panel::Operand right,
                         const Index& thread)
    : b_(b),
      gpu_(gpu),
      t_(t),
      height_(left.shape.outer),
      width_(right.shape.outer),
      depth_(left.shape.depth),
      rows_(b, place.row, t.rows.covered(), height_),
      columns_(b, place.column, t.columns.size, width_),
      left_(b, gpu, t, Panel::Role::Left, std::move(left), thread),
      right_(b, gpu, t, Panel::Role::Right, std::move(right), thread),
      sums_(b, t, thread) {}

// The last block of k goes first. It alone may be ragged, so the loop has no edge to test for.
void TileProduct::multiply(const Index& last) {
  std::optional<BlockedSums> blocks;
  if (t_.is_blocked)
    blocks.emplace(b_, sums_.variables(), kMaxProductSeries / 2 / t_.depth, t_.instruction.sum);
  fetch(last, 0);
  store_to_shared(last, 0);
  b_.loop(last, [&](const Index& block) {
    Index buffer = block % t_.buffers, next = (block + 1) % t_.buffers;
    synchronise();
    fetch(block, next);
    b_.fence();  // Keeps LLVM from sinking the loads to their uses, to save registers.
    // With one buffer and no other workgroup to fill the gap, the last step's fragments wait in
    // registers, and are multiplied while the buffer is being written.
    bool overlaps = t_.buffers == 1 && t_.threads() > kGroupThreads && t_.steps() > 1;
    multiply_steps(t_.steps() - overlaps, buffer);
    Fragments left, right;
    if (overlaps) {
      left = left_.read(t_.steps() - 1, buffer);
      right = right_.read(t_.steps() - 1, buffer);
    }
    b_.fence();
    if (t_.buffers == 1) b_.barrier();
    store_to_shared(block, next);
    sums_.add_product(left, right);
    if (blocks) blocks->end_trip();
  });
  synchronise();
  multiply_steps(t_.steps(), last % t_.buffers);
  if (blocks) blocks->finish();
}

void TileProduct::store(bool unrolled, const Store& write) {
  sums_.drain(unrolled, [&](const kernel::Layout::Place& first, Value sums) {
    Value is_owned = b_.both(rows_.owns(first.row, 1), columns_.owns(first.column, 1));
    if (first.row.min() >= height_ || first.column.min() >= width_) return;
    write(rows_.at(first.row, 1), columns_.at(first.column, sums->type.lanes), sums, is_owned);
  });
}

Panel::Block TileProduct::block_of(const Span& outer, const Index& block,
                                   const Index& buffer) const {
  return {outer, {b_, block, t_.depth, depth_}, buffer};
}

void TileProduct::fetch(const Index& block, const Index& buffer) {
  left_.fetch(block_of(rows_, block, buffer));
  right_.fetch(block_of(columns_, block, buffer));
}

void TileProduct::store_to_shared(const Index& block, const Index& buffer) {
  left_.store_to_shared(block_of(rows_, block, buffer));
  right_.store_to_shared(block_of(columns_, block, buffer));
}

void TileProduct::synchronise() {
  if (gpu_.has_async_copies) b_.await_copies();
  b_.barrier();
}

// Without matrix cores a step is hundreds of instructions, and is written once.
void TileProduct::multiply_steps(int steps, const Index& buffer) {
  auto take = [&](const Index& step) {
    Fragments right = right_.read(step, buffer);
    sums_.add_product(left_.read(step, buffer), right);
  };
  if (!t_.instruction.uses_matrix_core()) return b_.loop(steps, take);
  for (int step = 0; step < steps; ++step) take(step);
}

}  // namespace kermes::schedule::gpu
