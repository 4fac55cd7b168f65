// How a matrix product is cut up for the registers, the caches and the threads.
#pragma once

#include "kernel/hardware.h"
#include "schedule/gemm.h"

namespace kermes::schedule::host {

// How an operand is read while it is packed: `lanes` at a time, along k or along its other axis,
// which is made of runs that no vector may straddle.
struct Reading {
  bool along_depth = false;
  int lanes = 1;
  int64_t run = 1;
};

struct Tiling {
  const kernel::LaneProduct* instruction = nullptr;  // Of the microkernel, if there can be one.
  int lanes = 1;                                     // Of a vector of accumulators.
  int tile_rows = 1, tile_columns = 1;               // In registers.
  int64_t block_depth = 1;                           // Of both packed operands.
  int64_t block_rows = 1;  // Of the packed left operand, which stays in the L1 cache.
  int64_t task_rows = 1, task_columns = 1;  // Of one task; its right operand stays in the L2 cache.
  int64_t groups = 1;
  Reading left, right;
  bool packs_right = true;  // Otherwise so few rows use it that it is read where it lies.
};

// `gemm` counts its depth in the instruction's words.
Tiling choose_tiling(const Gemm& gemm, const kernel::LaneProduct* instruction,
                     const kernel::Cpu& cpu);

bool should_pack_right(const Gemm& gemm, const kernel::Cpu& cpu);

// Sets the tile that takes the fewest cycles over a whole result, ragged edges included.
void choose_tile(int64_t height, int64_t width, const kernel::Cpu& cpu, Tiling& tiling);
Reading right_reading(Gemm::Walks walks, int64_t depth, int64_t columns, int lanes);

}  // namespace kermes::schedule::host
