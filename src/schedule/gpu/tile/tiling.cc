#include "schedule/gpu/tile/tiling.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "cost/choice.h"
#include "schedule/gpu/tile/panel.h"
#include "support/arithmetic.h"

namespace kermes::schedule::gpu {
namespace {

constexpr int kMinSums = 8;     // For a thread: with fewer it mostly waits for shared memory.
constexpr int kMaxSums = 128;   // Half of a thread's registers.
constexpr int kMaxLoads = 16;   // That a thread has in flight, each with an address.
constexpr size_t kChoices = 4;  // Sizes of tile that are offered.

// The largest tiles, in results, where registers must also hold wide sums, totals or an operand's
// fused work. GpuTuning has that of the other products.
constexpr int kOrdinaryTile = 128 * 128, kF64Tile = 64 * 64, kF64MatrixCoreTile = 128 * 64;
constexpr int kFullTile = 256 * 256;  // Its sums take half of a compute unit's registers.

// Of the next panels, what a thread has in flight. Slow instructions take many registers for their
// fragments, and need less to hide the wait.
constexpr int kFetchBytes = 128, kSlowFetchBytes = 64;
// A panel's row along k is from half a cache line to two. That of a small tile on slow instructions
// is at least a whole one, or its barriers would come too often.
constexpr int kLineBytes = 128, kSmallPerimeter = 128;

// Longest first. A side of 16 reads parts of cache lines, so it is only for what fits in one.
std::vector<int> side_lengths(int64_t extent) {
  if (extent <= 16) return {16};
  std::vector<int> lengths;
  for (int length = power_of_two(extent, 256); length >= 32; length /= 2) lengths.push_back(length);
  return lengths;
}

// What the tilings of one product on one card have in common.
class Chooser {
 public:
  Chooser(const ProductShape& shape, const kernel::Gpu& gpu)
      : shape_(shape),
        gpu_(gpu),
        instruction_(matrix_instruction(gpu, shape.operand, shape.accumulator)),
        largest_(instruction_),
        bytes_(byte_size(instruction_.operand)) {
    for (const kernel::MatrixInstruction& x : matrix_instructions(gpu)) {
      if (x.operand == instruction_.operand) largest_ = x;
    }
  }

  // The registers bound a tile's area. Only the fastest instructions are worth all of them.
  int largest_area() const {
    if (byte_size(instruction_.sum) == 8)
      return instruction_.uses_matrix_core() ? kF64MatrixCoreTile : kF64Tile;
    return is_fast() && shape_.is_lean && !shape_.is_blocked ? gpu_.tuning.largest_tile
                                                             : kOrdinaryTile;
  }

  // None if the operands come in such small pieces that a thread could not hold them.
  std::optional<Tiling> tiling(int rows, int columns, bool has_tall_waves = false) const {
    const kernel::MatrixInstruction& x = rows * columns == kFullTile ? largest_ : instruction_;
    Tiling t{x, {rows, x.rows}, {columns, x.columns}};
    t.is_blocked = shape_.is_blocked;
    share_among_waves(t, has_tall_waves);
    choose_depth(t);
    if (t.sums_per_thread() == kMaxSums && loads(t) > kMaxLoads / 2) return std::nullopt;
    // A lane stores a vector of columns, and writes its piece of a transposed panel in few places.
    t.columns.interleave = static_cast<int>(std::gcd(
        shape_.result_run, std::min(t.columns.fragments(), kVectorBytes / shape_.result_bytes)));
    if (!left_reading(t).along_depth)
      t.rows.interleave = std::min(t.rows.fragments(), kVectorBytes / bytes_);
    return t;
  }

  // Tiles with somewhat fewer rows. One can lose only whole fragments of every wave, and whole
  // loads of every thread.
  std::vector<Tiling> shortened(int rows, int columns) const {
    std::optional<Tiling> whole = tiling(rows, columns, /*has_tall_waves=*/true);
    if (!whole) return {};
    Tiling t = *whole;
    Reading reading = left_reading(t);
    if (!reading.along_depth || !is_fast()) return {};
    int step = std::max(
        {t.rows.size / 8, t.rows.unit * t.rows.waves, t.threads() * reading.lanes / t.depth});
    std::vector<Tiling> tilings;
    for (t.rows.cut = step; t.rows.cut < t.rows.size / 2; t.rows.cut += step) tilings.push_back(t);
    return tilings;
  }

  // The same tile, with one buffer in place of two or two of half the depth in place of one.
  std::optional<Tiling> rebuffered(Tiling t) const {
    if (t.rows.cut) return std::nullopt;
    if (t.buffers == 1) t.depth /= 2;
    t.buffers = 3 - t.buffers;
    bool differs = t.depth >= least_depth(t) && shape_.depth > t.depth;
    return differs ? std::optional(t) : std::nullopt;
  }

  Tiling for_resident(int threads) const {
    constexpr int kLeastSide = 16, kSide = 64, kPanelBytes = 12 << 10;
    int rows = std::max(power_of_two(shape_.rows, is_fast() ? 2 * kSide : kSide), kLeastSide);
    int columns = std::max(power_of_two(shape_.columns, kSide), kLeastSide);
    while (tiling(rows, columns).value().threads() > threads)
      (rows >= columns ? rows : columns) /= 2;
    Tiling t = tiling(rows, columns).value();
    t.buffers = 1;
    while (t.depth > least_depth(t) && t.shared_bytes() > kPanelBytes) t.depth /= 2;
    return t;
  }

 private:
  bool is_fast() const { return instruction_.uses_matrix_core() && bytes_ <= 2; }

  // A wave's rectangle is as square as it can be, which makes the most of each fragment it reads.
  static void share_among_waves(Tiling& t, bool has_tall_waves) {
    while (t.sums_per_thread() > kMaxSums ||
           (t.sums_per_thread() > kMinSums && t.threads() < kGroupThreads)) {
      (t.rows.fragments() >= t.columns.fragments() + has_tall_waves ? t.rows : t.columns).waves *=
          2;
    }
  }

  // Every thread must have an element of each panel.
  static int least_depth(const Tiling& t) {
    return std::max(t.step_depth(), t.threads() / std::min(t.rows.size, t.columns.size));
  }

  Reading left_reading(const Tiling& t) const {
    return choose_reading(gpu_, t, t.rows.size, shape_.left());
  }

  int loads(const Tiling& t) const {
    Reading right = choose_reading(gpu_, t, t.columns.size, shape_.right());
    return (t.rows.size * t.depth / left_reading(t).lanes +
            t.columns.size * t.depth / right.lanes) /
           t.threads();
  }

  // The length of a panel's rows that keeps the most bytes in flight that registers allow.
  int wanted_row_bytes(const Tiling& t) const {
    int in_flight = !is_fast()                        ? kSlowFetchBytes
                    : t.sums_per_thread() == kMaxSums ? gpu_.tuning.fetch_bytes_beside_full_tile
                                                      : kFetchBytes;
    int perimeter = t.rows.size + t.columns.size;
    int least = !is_fast() && perimeter <= kSmallPerimeter ? kLineBytes : kLineBytes / 2;
    return std::clamp<int>(std::bit_floor<unsigned>(in_flight * t.threads() / perimeter), least,
                           2 * kLineBytes);
  }

  void choose_depth(Tiling& t) const {
    bool is_large = t.threads() > kGroupThreads;  // So that registers leave room for no other.
    int64_t room = gpu_.shared_bytes / (is_large ? 1 : gpu_.tuning.groups_in_shared_memory);
    t.depth = std::max(power_of_two(shape_.depth, wanted_row_bytes(t) / bytes_), least_depth(t));
    t.buffers = gpu_.has_async_copies ? 2 : 1;
    auto is_mostly_padding = [&] {  // An eighth more work than half the depth would be.
      return 8 * round_up(shape_.depth, t.depth) > 9 * round_up(shape_.depth, t.depth / 2);
    };
    while (t.depth > least_depth(t) &&
           (t.shared_bytes() > room || loads(t) > kMaxLoads || is_mostly_padding())) {
      t.depth /= 2;
    }
    t.buffers = 2;
    if (t.shared_bytes() > room || shape_.depth <= t.depth) t.buffers = 1;
  }

  const ProductShape& shape_;
  const kernel::Gpu& gpu_;
  kernel::MatrixInstruction instruction_;
  // For the tile that takes all the registers. LLVM updates the sums of a large MFMA in place, but
  // moves those of a small one about, and then spills.
  kernel::MatrixInstruction largest_;
  int bytes_;  // Of an operand's element in shared memory.
};

}  // namespace

int Tiling::lane_depth() const {
  return 1 << std::ranges::count(instruction.left.element_bits, 0, &kernel::Step::row);
}

int Tiling::lane_step() const {
  return std::max(lane_depth(), kVectorBytes / byte_size(instruction.operand));
}

int64_t Tiling::shared_bytes() const {
  return int64_t{buffers} * (rows.size + columns.size) * depth * byte_size(instruction.operand);
}

cost::Work work_of(const ProductShape& shape, const Tiling& t, const kernel::Gpu& gpu) {
  return cost::product_work(
      {shape.operand, shape.accumulator, shape.batches, shape.rows, shape.columns, shape.depth},
      {t.rows.covered(), t.columns.size, t.depth, t.threads(), t.shared_bytes(),
       t.instruction.operand},
      shape.result_bytes, gpu);
}

Tiling resident_tiling(const ProductShape& shape, const kernel::Gpu& gpu, int threads) {
  return Chooser(shape, gpu).for_resident(threads);
}

std::vector<Tiling> choose_tilings(const ProductShape& shape, const kernel::Gpu& gpu) {
  Chooser chooser(shape, gpu);
  std::vector<Tiling> tilings;
  // Of two that cost the same, the wider is first: it stores longer runs.
  for (int columns : side_lengths(shape.columns)) {
    for (int rows : side_lengths(shape.rows)) {
      if (rows * columns > chooser.largest_area()) continue;
      if (std::optional<Tiling> t = chooser.tiling(rows, columns)) tilings.push_back(*t);
      std::ranges::copy(chooser.shortened(rows, columns), std::back_inserter(tilings));
    }
  }
  cost::rank(tilings, gpu, [&](const Tiling& t) { return work_of(shape, t, gpu); });
  tilings.resize(std::min(tilings.size(), kChoices));
  if (std::optional<Tiling> t = chooser.rebuffered(tilings[0])) tilings.push_back(*t);
  return tilings;
}

}  // namespace kermes::schedule::gpu
