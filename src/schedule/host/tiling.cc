#include "schedule/host/tiling.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "schedule/host/loops.h"
#include "support/arithmetic.h"

namespace kermes::schedule::host {
namespace {

// Of a packed row. A shorter block leaves room for more columns, which share the packing of the
// left, but adds to the sums more often. Wider vectors leave less time for packing.
constexpr int64_t kMaxDepthBytes = 2048, kMaxDepthBytesIfWide = 1024;
constexpr int64_t kMaxWholeDepth = 2048;
constexpr int64_t kMinBlockRows = 24;
constexpr int64_t kMaxTaskRows = 4096;  // Bounds the partial sums; the right is repacked for each.
// A right operand that is not packed is read a few rows at a time, which the prefetchers can follow
// and the ways of the L1 cache can hold, each for a page or so.
constexpr int64_t kMaxRowsInPlace = 16, kStreams = 8, kStreamBytes = 4096;
// The largest tile in registers. Each row takes a general register for its address.
constexpr int kMaxTileRows = 14, kMaxTileVectors = 4;

// The size of the equal parts, multiples of `unit`, that cut `total` into at most `parts`.
int64_t part_size(int64_t total, int64_t parts, int64_t unit) {
  return round_up(ceil_div(total, parts), unit);
}

// Roughly the instructions that it takes to read an element along an axis of `extent`.
double reading_cost(Gemm::Walk walk, int64_t extent, int lanes) {
  constexpr int kFindingARun = 8, kFarStep = 16;
  constexpr int kCopyingAVector = 3;  // A load, a store and the loop's share.
  constexpr int kInsertingALane = 2;
  int64_t width = std::min<int64_t>(walk.run, lanes);
  // Every second element is two vectors and a shuffle. Any longer step is a load for each lane.
  int64_t vector = walk.step <= 2 ? kCopyingAVector * std::max<int64_t>(walk.step, 1)
                                  : 1 + kInsertingALane * width;
  if (walk.step > kFarStep) vector *= 2;  // Each element has a cache line of its own.
  return static_cast<double>(ceil_div(walk.run, width) * vector +
                             (walk.run < extent ? kFindingARun : 0)) /
         static_cast<double>(walk.run);
}

// `transposing` is the cost of transposing a vector that was read along the depth.
Reading choose_reading(Gemm::Walks walks, int64_t depth, int64_t outer, int lanes,
                       double transposing) {
  int down = std::min<int64_t>(walks.depth.run, lanes);
  if (down > 1 && reading_cost(walks.depth, depth, lanes) + transposing / down <=
                      reading_cost(walks.outer, outer, lanes)) {
    return {true, down, walks.depth.run};
  }
  return {false, static_cast<int>(std::min<int64_t>(walks.outer.run, lanes)), walks.outer.run};
}

int64_t room_for_right(const kernel::Cpu& cpu) { return cpu.l2_bytes * 9 / 16; }

int64_t choose_block_depth(const Gemm& gemm, const Tiling& tiling, const kernel::Cpu& cpu) {
  int bytes = byte_size(gemm.accumulator);
  int64_t left_bytes = cpu.l1_bytes / 2;  // Of a tile's rows.
  int64_t most = std::min(cpu.vector_bytes > 32 ? kMaxDepthBytesIfWide : kMaxDepthBytes,
                          left_bytes / tiling.tile_rows) /
                 bytes;
  // Such a block has several tiles' rows, and should still stay in the L1 cache.
  if (!tiling.left.along_depth) most /= 2;
  if (!tiling.packs_right) most = std::clamp(left_bytes / bytes / gemm.columns, kStreams, most);
  if (gemm.depth <= most) return gemm.depth;
  // All of a small right operand stays in the L2 cache, so the sums never leave the L1.
  if (tiling.packs_right && tiling.left.along_depth && gemm.depth <= kMaxWholeDepth &&
      gemm.depth * gemm.columns * bytes <= room_for_right(cpu))
    return gemm.depth;
  // Blocks of whole runs are the quickest to pack. Of two runs, one divides the other.
  int64_t unit = 1;
  for (Reading reading : {tiling.left, tiling.right}) {
    if (reading.along_depth && reading.run <= most) unit = std::max(unit, reading.run);
  }
  if (unit == 1) unit = std::min<int64_t>(tiling.lanes, most);
  return part_size(gemm.depth, ceil_div(gemm.depth, most / unit * unit), unit);
}

int64_t choose_block_rows(const Gemm& gemm, const Tiling& tiling) {
  if (tiling.left.along_depth && tiling.packs_right) return tiling.tile_rows;
  if (gemm.rows <= 2 * kMinBlockRows) return round_up(gemm.rows, tiling.tile_rows);
  return round_up(kMinBlockRows, std::lcm(tiling.tile_rows, tiling.left.lanes));
}

// The task with which the busiest thread ends soonest. Every cut repacks an operand.
void choose_tasks(const Gemm& gemm, const kernel::Cpu& cpu, Tiling& t) {
  // What packing a row or a column costs, as if the task were so much wider or taller.
  constexpr int64_t kPackingLeft = 12, kPackingRight = 48;
  int64_t row_bytes = t.packs_right ? room_for_right(cpu) / t.block_depth : kStreamBytes;
  int64_t least_rows = ceil_div(gemm.rows, kMaxTaskRows);
  int64_t least_columns = ceil_div(gemm.columns * byte_size(gemm.accumulator), row_bytes);
  int64_t threads = std::min<int64_t>(t.groups, cpu.threads);
  int64_t most_tasks = 2 * (least_rows * least_columns + ceil_div(threads, gemm.batches));
  // Whole runs are the quickest to pack.
  int64_t run = std::lcm<int64_t>(t.right.along_depth ? 1 : t.right.run, t.tile_columns);
  double best = INFINITY;
  for (int64_t across = least_columns; across * least_rows <= most_tasks; ++across) {
    int64_t columns = part_size(gemm.columns, across, t.tile_columns);
    if (run < gemm.columns && run <= columns + columns / 2)
      columns = std::max(columns / run, int64_t{1}) * run;
    for (int64_t down = least_rows; down * across <= most_tasks; ++down) {
      int64_t rows = part_size(gemm.rows, down, t.block_rows);
      int64_t tasks = gemm.batches * ceil_div(gemm.rows, rows) * ceil_div(gemm.columns, columns);
      double cost = static_cast<double>(ceil_div(tasks, threads)) *
                    static_cast<double>((rows + kPackingRight) * (columns + kPackingLeft));
      if (cost >= best) continue;
      best = cost;
      t.task_rows = rows;
      t.task_columns = columns;
    }
  }
}

}  // namespace

bool should_pack_right(const Gemm& gemm, const kernel::Cpu& cpu) {
  auto [run, step] = gemm.right_walks.outer;
  int lanes = cpu.vector_bytes / byte_size(gemm.accumulator);
  return gemm.rows > kMaxRowsInPlace || step != 1 || (run != gemm.columns && run % lanes != 0);
}

void choose_tile(int64_t height, int64_t width, const kernel::Cpu& cpu, Tiling& tiling) {
  // In eighths of an issue slot. Loads and the loop's own instructions are not quite free, and the
  // right operand comes from L2.
  constexpr int kSlot = 8, kLeftLoad = 1, kRightLoad = 3, kLoop = 2;
  bool accumulates = tiling.instruction && tiling.instruction->accumulates;
  int64_t best = INT64_MAX;
  for (int vectors = 1; vectors <= kMaxTileVectors; ++vectors) {
    int spare = vectors + (accumulates ? 1 : 2);  // For a row of the right, and one of the left.
    for (int rows = 1; rows * vectors + spare <= cpu.vector_registers && rows <= kMaxTileRows;
         ++rows) {
      int64_t tiles = ceil_div(height, rows) * ceil_div(width, vectors * tiling.lanes);
      int slots = std::max({rows * vectors, rows + vectors, cpu.sums_in_flight});
      int64_t cost = tiles * (kSlot * slots + kLeftLoad * rows + kRightLoad * vectors + kLoop);
      if (cost >= best) continue;
      best = cost;
      tiling.tile_rows = rows;
      tiling.tile_columns = vectors * tiling.lanes;
    }
  }
}

Reading right_reading(Gemm::Walks walks, int64_t depth, int64_t columns, int lanes) {
  constexpr double kTransposingAVector = 4;
  return choose_reading(walks, depth, columns, lanes, kTransposingAVector);
}

Tiling choose_tiling(const Gemm& gemm, const kernel::LaneProduct* instruction,
                     const kernel::Cpu& cpu) {
  int bytes = byte_size(gemm.accumulator);
  Tiling tiling{.instruction = instruction, .lanes = cpu.vector_bytes / bytes};
  choose_tile(gemm.rows, gemm.columns, cpu, tiling);
  tiling.left = choose_reading(gemm.left_walks, gemm.depth, gemm.rows, tiling.lanes, 0);
  tiling.packs_right = should_pack_right(gemm, cpu);
  if (tiling.packs_right)
    tiling.right = right_reading(gemm.right_walks, gemm.depth, gemm.columns, tiling.lanes);
  tiling.block_depth = choose_block_depth(gemm, tiling, cpu);
  tiling.block_rows = choose_block_rows(gemm, tiling);

  int64_t work = gemm.batches * gemm.rows * ceil_div(gemm.columns, tiling.lanes) * gemm.depth;
  tiling.groups = useful_groups(cpu, work);
  choose_tasks(gemm, cpu, tiling);
  return tiling;
}

}  // namespace kermes::schedule::host
