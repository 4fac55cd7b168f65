// How a workgroup shares out a tile of a matrix product. Its layouts have sizes that
// are powers of two, but the last rows may be left off, so that the tiles fill the card.
//
// Each wave has a rectangle of the tile, made of fragments: what one matrix instruction covers.
// It goes through k in steps, for each of which a lane reads at least 16 bytes of each fragment.
#pragma once

#include "cost/product.h"
#include "kernel/matrix.h"
#include "schedule/gpu/grid.h"
#include "schedule/runs.h"

namespace kermes::schedule::gpu {

struct OperandShape {
  Runs runs;
  int64_t outer = 1, depth = 1;
};

// What a choice of tiling depends on, for the product
// result[b, m, n] = sum over k of left[b, m, k] * right[b, k, n].
struct ProductShape {
  int64_t batches = 1, rows = 1, columns = 1, depth = 1;
  ir::ElementType operand = ir::ElementType::F32, accumulator = ir::ElementType::F32;
  Runs left_runs, right_runs;
  int64_t result_run = 1;   // Along n.
  int result_bytes = 4;     // Of an element.
  bool is_lean = true;      // The operands are only loaded, so each element takes one register.
  bool is_blocked = false;  // See Tiling::is_blocked.

  OperandShape left() const { return {left_runs, rows, depth}; }
  OperandShape right() const { return {right_runs, columns, depth}; }
};

struct Tiling {
  // One side of the tile: its rows, or its columns.
  struct Side {
    int size = 1;
    int unit = 1;   // A fragment's share of `size`,
    int waves = 1;  // and how many waves share it.
    // So many fragments take turns at consecutive places, which puts neighbours in one lane.
    int interleave = 1;
    int turn = 1;  // The places that each takes at a time.

    // Of `size`, what the tile leaves off. If any, waves take turns at fragments, so that each
    // loses as many, and there is no interleaving.
    int cut = 0;

    int covered() const { return size - cut; }
    int fragments() const { return covered() / waves / unit; }  // Of one wave.
    int wave_stride() const { return cut ? unit : size / waves; }
    // From a wave's fragment to its next, past those that are interleaved.
    int fragment_stride() const { return unit * (cut ? waves : interleave); }
    // The place in the tile of a fragment's i-th row or column.
    Index position(const Index& wave, const Index& fragment, const Index& i) const {
      return wave * wave_stride() + fragment / interleave * fragment_stride() +
             (i / turn * interleave + fragment % interleave) * turn + i % turn;
    }
    // The same for a power of two, in the first fragment.
    int spread(int i) const { return i < turn ? i : i * interleave; }
  };

  int wave_size() const { return 1 << instruction.sums.lane_bits.size(); }
  int threads() const { return rows.waves * columns.waves * wave_size(); }
  int sums_per_thread() const { return rows.covered() * columns.size / threads(); }
  // How much of k one instruction takes from a lane, and how much the lane holds in one step.
  int lane_depth() const;
  int lane_step() const;
  int step_depth() const { return instruction.depth / lane_depth() * lane_step(); }
  int steps() const { return depth / step_depth(); }
  int64_t shared_bytes() const;

  kernel::MatrixInstruction instruction;
  Side rows, columns;
  int depth = 1;            // How much of k a panel has.
  int buffers = 1;          // Of each panel. Double buffering writes one while the other is read.
  bool is_blocked = false;  // The product is so deep that each sum has a total beside it.
};

cost::Work work_of(const ProductShape& shape, const Tiling& tiling, const kernel::Gpu& gpu);

// For a workgroup that has other work too, and so little shared memory to spare. It takes all of
// `threads`, unless the product is too small for them.
Tiling resident_tiling(const ProductShape& shape, const kernel::Gpu& gpu, int threads);

// A few good tilings, of which the cost model expects the first to be the fastest.
std::vector<Tiling> choose_tilings(const ProductShape& shape, const kernel::Gpu& gpu);

}  // namespace kermes::schedule::gpu
