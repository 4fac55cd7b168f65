#include "schedule/host/tiling.h"

#include <algorithm>
#include <numeric>

#include "schedule/host/loops.h"
#include "support/arithmetic.h"

namespace kermes::schedule::host {
namespace {

constexpr int64_t kMaxDepthBytes = 2048;     // Of a packed row.
constexpr int64_t kMaxLeftBytes = 16 << 10;  // Of a tile's rows: half of L1.
constexpr int64_t kMinBlockRows = 24;
constexpr int64_t kMaxTaskRows = 4096;  // Bounds the partial sums; the right is repacked for each.

// The size of the equal parts, multiples of `unit`, that cut `total` into at most `parts`.
int64_t part_size(int64_t total, int64_t parts, int64_t unit) {
  return round_up(ceil_div(total, parts), unit);
}

// The widest vector that never straddles two runs.
int lanes_within(int64_t run, int64_t extent, int lanes) {
  if (run == extent || run % lanes == 0) return lanes;
  return largest_divisor(run, 2 * lanes);
}

void choose_readings(const Gemm& gemm, Tiling& tiling) {
  auto [left_outer, left_depth] = gemm.left_runs;
  tiling.left = left_depth >= left_outer
                    ? Reading{true, lanes_within(left_depth, gemm.depth, tiling.lanes)}
                    : Reading{false, lanes_within(left_outer, gemm.rows, tiling.lanes)};
  tiling.right = right_reading(gemm.right_runs, gemm.depth, gemm.columns, tiling.lanes);
}

}  // namespace

void choose_tile(int64_t height, int64_t width, const kernel::Cpu& cpu, Tiling& tiling) {
  constexpr int kLatencyBound = 8;  // Two units, four cycles: fewer sums in flight leave them idle.
  int64_t best = INT64_MAX;
  for (int vectors = 1; vectors <= 4; ++vectors) {
    int spare = vectors + (cpu.has_fma ? 1 : 2);  // For a row of the right, and one of the left.
    for (int rows = 1; rows * vectors + spare <= cpu.vector_registers && rows <= 14; ++rows) {
      int64_t tiles = ceil_div(height, rows) * ceil_div(width, vectors * tiling.lanes);
      // Loads and the loop's own instructions are not quite free, and the right comes from L2.
      int64_t cost = tiles * (8 * std::max({rows * vectors, rows + vectors, kLatencyBound}) + rows +
                              3 * vectors + 2);
      if (cost >= best) continue;
      best = cost;
      tiling.tile_rows = rows;
      tiling.tile_columns = vectors * tiling.lanes;
    }
  }
}

Reading right_reading(Gemm::Runs runs, int64_t depth, int64_t columns, int lanes) {
  // A vector must also lie within one tile.
  int across = runs.outer == columns ? lanes : std::gcd<int64_t>(runs.outer, lanes);
  int down = lanes_within(runs.depth, depth, lanes);
  return runs.outer == 1 && down > 1 ? Reading{true, down} : Reading{false, across};
}

Tiling choose_tiling(const Gemm& gemm, const kernel::Cpu& cpu) {
  int bytes = byte_size(gemm.accumulator);
  Tiling tiling{.lanes = cpu.vector_bytes / bytes};
  choose_tile(gemm.rows, gemm.columns, cpu, tiling);
  choose_readings(gemm, tiling);

  auto depth_unit = [](Reading reading) { return reading.along_depth ? reading.lanes : 1; };
  int64_t depth_bytes = std::min(kMaxDepthBytes, kMaxLeftBytes / tiling.tile_rows);
  tiling.block_depth = part_size(gemm.depth, ceil_div(gemm.depth * bytes, depth_bytes),
                                 std::lcm(depth_unit(tiling.left), depth_unit(tiling.right)));
  tiling.block_rows = tiling.left.along_depth
                          ? tiling.tile_rows
                          : round_up(kMinBlockRows, std::lcm(tiling.tile_rows, tiling.left.lanes));

  int64_t work = gemm.batches * gemm.rows * ceil_div(gemm.columns, tiling.lanes) * gemm.depth;
  tiling.groups = useful_groups(cpu, work);
  int64_t row_parts = ceil_div(gemm.rows, kMaxTaskRows);
  int64_t column_parts = ceil_div(gemm.columns * tiling.block_depth * bytes, cpu.l2_bytes / 2);
  // Every cut repacks an operand, so cut the longer side, and only until threads have equal shares.
  int64_t threads = std::min<int64_t>(tiling.groups, cpu.threads);
  for (int attempt = 0; attempt < 4 * threads; ++attempt) {
    int64_t tasks = gemm.batches * row_parts * column_parts;
    if (tasks % threads == 0 || tasks >= 8 * threads) break;
    ++(gemm.rows / row_parts > gemm.columns / column_parts ? row_parts : column_parts);
  }
  tiling.task_rows = part_size(gemm.rows, row_parts, tiling.block_rows);
  tiling.task_columns = part_size(gemm.columns, column_parts, tiling.tile_columns);
  return tiling;
}

}  // namespace kermes::schedule::host
