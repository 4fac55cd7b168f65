// Contraction. Each workgroup owns a tile of the result, whose sums stay in its threads' registers
// while panels of both operands pass through shared memory. The next panels are on their way from
// global memory while these are multiplied.

#include "schedule/blocked_sum.h"
#include "schedule/gpu/accumulators.h"
#include "schedule/gpu/schedules.h"
#include "support/arithmetic.h"

namespace kermes::schedule::gpu {

using ir::Opcode;
using kernel::Value;

namespace {

constexpr int kBandRows = 8;                // Of tiles.
constexpr int64_t kMaxUnrolledCost = 1536;  // Of a thread's epilogue.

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

// One workgroup's work.
class Tile {
 public:
  Tile(Context& c, const Gemm& gemm, const Tiling& t, const Index& batch, const Index& row,
       const Index& column, const Index& thread)
      : c_(c),
        b_(c.b),
        gemm_(gemm),
        t_(t),
        batch_(batch),
        rows_(b_, row, t.rows.size, gemm.rows),
        columns_(b_, column, t.columns.size, gemm.columns),
        left_(c, t, Panel::Role::Left,
              {gemm.left_value(),
               [this](const Index& m, const Index& k) { return gemm_.left_indices(batch_, m, k); },
               {gemm.left_runs, gemm.rows, gemm.depth}},
              thread),
        right_(
            c, t, Panel::Role::Right,
            {gemm.right_value(),
             [this](const Index& n, const Index& k) { return gemm_.right_indices(batch_, k, n); },
             {gemm.right_runs, gemm.columns, gemm.depth}},
            thread),
        sums_(b_, t, thread) {}

  // The last block of k goes first. It alone may be ragged, so the loop has no edge to test for.
  void multiply() {
    int64_t last = ceil_div(gemm_.depth, t_.depth) - 1;
    std::optional<BlockedSums> blocks;
    if (t_.is_blocked)
      blocks.emplace(b_, sums_.variables(), kMaxProductSeries / 2 / t_.depth, gemm_.accumulator);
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

  void finish() {
    bool unrolled = cost_of(c_.fusion) * t_.sums_per_thread() <= kMaxUnrolledCost;
    sums_.drain(unrolled, [&](const kernel::Layout::Place& first, Value sums) {
      Value is_owned = b_.both(rows_.owns(first.row, 1), columns_.owns(first.column, 1));
      if (first.row.min() >= gemm_.rows || first.column.min() >= gemm_.columns) return;
      gemm_.finish(b_, c_.elements, batch_, rows_.at(first.row, 1),
                   columns_.at(first.column, sums->type.lanes), sums, is_owned);
    });
  }

 private:
  Span depth(const Index& block) const { return {b_, block, t_.depth, gemm_.depth}; }

  void fetch(const Index& block, const Index& buffer) {
    left_.fetch({rows_, depth(block), buffer});
    right_.fetch({columns_, depth(block), buffer});
  }

  void store_to_shared(const Index& block, const Index& buffer) {
    left_.store_to_shared({rows_, depth(block), buffer});
    right_.store_to_shared({columns_, depth(block), buffer});
  }

  void synchronise() {
    if (c_.gpu.has_async_copies) b_.await_copies();
    b_.barrier();
  }

  // Without matrix cores a step is hundreds of instructions, and is written once.
  void multiply_steps(int steps, const Index& buffer) {
    auto take = [&](const Index& step) {
      Fragments right = right_.read(step, buffer);
      sums_.add_product(left_.read(step, buffer), right);
    };
    if (!t_.instruction.uses_matrix_core()) return b_.loop(steps, take);
    for (int step = 0; step < steps; ++step) take(step);
  }

  Context& c_;
  kernel::Builder& b_;
  const Gemm& gemm_;
  const Tiling& t_;
  Index batch_;
  Span rows_, columns_;
  Panel left_, right_;
  Accumulators sums_;
};

}  // namespace

int contraction_choices(const plan::Fusion& fusion, const kernel::Gpu& gpu) {
  return static_cast<int>(choose_tilings(Gemm(fusion), gpu).size());
}

void contraction(Context& c, int choice) {
  Gemm gemm(c.fusion);
  Tiling t = choose_tilings(gemm, c.gpu).at(choice);
  int64_t rows = ceil_div(gemm.rows, t.rows.size), columns = ceil_div(gemm.columns, t.columns.size);
  int64_t groups = gemm.batches * rows * columns;
  for_groups(c, groups, t.threads(), [&](const Index& group, const Index& thread) {
    Index number = by_chiplet(c.b, c.gpu, group, groups);
    auto [row, column] = in_bands(c.b, number % (rows * columns), rows, columns);
    Tile tile(c, gemm, t, number / (rows * columns), row, column, thread);
    tile.multiply();
    tile.finish();
  });
}

}  // namespace kermes::schedule::gpu
