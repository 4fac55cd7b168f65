#include "schedule/gpu/attention_tiling.h"

#include <algorithm>
#include <bit>

#include "cost/choice.h"
#include "schedule/blocked_sum.h"
#include "schedule/gpu/tile/panel.h"
#include "schedule/schedule.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace kermes::schedule::gpu {
namespace {

using kernel::MatrixInstruction;
using kernel::Step;

// How many of a thread's 256 registers may hold what lasts through a product. The rest are for
// fragments and addresses.
constexpr int kRegisters = 192;
constexpr int kRegisterBytes = 4;
constexpr int kSimds = 4;  // Of a compute unit. Fewer waves than that leave some idle.

// Simple instructions: for each score, and for each of a query's sums in each block of keys.
constexpr int kSoftmaxCost = 8, kRescalingCost = 1;
constexpr int kSharedBytesPerCycle = 128;  // Of a compute unit: a word from each of 32 banks.

// Whether a lane has the same columns of the sums as of the right operand.
bool keeps_columns(const MatrixInstruction& x) {
  return std::ranges::equal(x.sums.lane_bits, x.right.lane_bits, {}, &Step::column, &Step::row);
}

MatrixInstruction mirrored(MatrixInstruction x) {
  std::swap(x.left, x.right);
  std::swap(x.rows, x.columns);
  for (kernel::Steps* steps : {&x.sums.lane_bits, &x.sums.element_bits}) {
    for (Step& step : *steps) std::swap(step.row, step.column);
  }
  return x;
}

int count_of(const kernel::Steps& bits, int Step::* along) {
  return 1 << std::ranges::count_if(bits, [&](Step step) { return step.*along > 0; });
}

class Chooser {
 public:
  Chooser(const AttentionShape& a, const kernel::Gpu& gpu) : a_(a), gpu_(gpu) {
    base_.instruction = matrix_instruction(gpu, a.element, ir::ElementType::F32);
    base_.is_mirrored = !keeps_columns(base_.instruction);
    MatrixInstruction x = base_.is_mirrored ? mirrored(base_.instruction) : base_.instruction;
    bytes_ = byte_size(x.operand);
    base_.scores = base_.sums = {x, {1, x.rows}, {1, x.columns}};
    base_.sums.is_blocked = needs_blocks(a.element, a.keys);
    base_.scores.depth = std::max<int>(std::bit_ceil<uint64_t>(a.depth), base_.scores.step_depth());

    // A lane gets a vector of features, unless fragments that are all padding could be left out.
    Tiling::Side& features = base_.sums.rows;
    features.size = std::max<int>(std::bit_ceil<uint64_t>(a.features), x.rows);
    auto used = static_cast<int>(ceil_div(a.features, x.rows));
    features.interleave = std::min(used & -used, kVectorBytes / bytes_);
  }

  int max_threads() const {
    return base_.instruction.uses_matrix_core() ? gpu_.tuning.attention_threads : kGroupThreads;
  }

  std::vector<AttentionTiling> tilings() const {
    std::vector<AttentionTiling> all;
    for (bool holds_queries : {true, false}) {
      if (holds_queries && !base_.instruction.uses_matrix_core()) continue;
      for (int keys : {64, 32, 16, 8}) {
        for (int fragments : {1, 2, 4}) {
          for (int waves : {1, 2, 4, 8, 16}) {
            if (auto t = tiling(keys, waves, fragments, holds_queries)) all.push_back(*t);
          }
        }
      }
    }
    return all;
  }

  std::optional<AttentionTiling> tiling(int keys, int waves, int fragments,
                                        bool holds_queries) const {
    AttentionTiling t = base_;
    t.holds_queries = holds_queries;
    Tiling::Side& columns = t.scores.columns;
    columns = t.sums.columns = {waves * fragments * columns.unit, columns.unit, waves};
    t.scores.rows.size = t.sums.depth = keys;
    // A lane's scores are to be the run of keys that it takes in a step of the second product.
    int own_rows = count_of(t.scores.instruction.sums.element_bits, &Step::row);
    t.scores.rows.interleave = t.holds_weights()
                                   ? t.sums.lane_step() / own_rows
                                   : std::min(t.scores.rows.fragments(), kVectorBytes / bytes_);
    // Neighbouring keys then lie in neighbouring registers, as packed instructions need them.
    const kernel::Steps& elements = t.scores.instruction.sums.element_bits;
    while (t.holds_weights() && std::ranges::count(elements, Step{t.scores.rows.turn, 0}) > 0)
      t.scores.rows.turn *= 2;
    int smallest_panel = keys * std::min(t.scores.depth, t.sums.rows.size);
    bool fits = keys >= std::max(t.sums.step_depth(), t.scores.rows.unit) &&
                t.scores.threads() <= std::min(max_threads(), smallest_panel) &&
                shared_bytes(t) <= gpu_.shared_bytes;
    auto key_input_bytes =
        std::ssize(a_.key_inputs) * std::max(keys, t.scores.threads()) * kRegisterBytes;
    t.shares_key_inputs = shared_bytes(t) + kVectorBytes + key_input_bytes <= gpu_.shared_bytes;
    return fits ? std::optional(t) : std::nullopt;
  }

  int lacking_registers(const AttentionTiling& t) const {
    return std::max(registers(t) - kRegisters, 0);
  }

  cost::Work work(const AttentionTiling& t) const {
    const Tiling::Side& queries = t.scores.columns;
    double blocks = ceil_div(a_.keys, t.keys()), scores = t.keys() * queries.size;
    double depth = a_.products * a_.depth, features = a_.values * a_.features;
    double multiplying = 2 * scores * (depth + features) /
                         cost::operations_per_cycle(gpu_, base_.instruction.operand);
    double softmax =
        2 * (scores * kSoftmaxCost + queries.size * features * kRescalingCost) / gpu_.peak.f32;
    // Each wave reads all the keys and values from shared memory, and whatever it does not hold.
    double read = queries.waves * t.keys() * (depth + features);
    if (!t.holds_queries) read += queries.size * depth;
    if (!t.holds_weights()) read += 2 * scores * a_.values;
    double cycles = multiplying + softmax + read * bytes_ / kSharedBytesPerCycle;
    return {.groups = a_.batches * ceil_div(a_.queries, queries.size),
            .threads = t.scores.threads(),
            .shared_bytes = shared_bytes(t),
            .arithmetic_cycles = blocks * cycles * std::max(kSimds / queries.waves, 1),
            .fetched_bytes = blocks * t.keys() * (depth + features) * bytes_,
            .waits = 2 * blocks};
  }

 private:
  int64_t shared_bytes(const AttentionTiling& t) const {
    int64_t elements = t.keys() * (a_.products * t.scores.depth + a_.values * t.sums.rows.size);
    if (!t.holds_queries) elements += a_.products * t.queries() * t.scores.depth;
    if (!t.holds_weights()) elements += a_.values * t.queries() * t.keys();
    return elements * bytes_ + (a_.is_sparse ? t.scores.columns.waves * kRegisterBytes : 0);
  }

  // A short vector takes a whole register, and each has an address.
  int fetched(const Tiling& t, const OperandShape& shape) const {
    int lanes = choose_reading(gpu_, t, t.rows.size, shape).lanes;
    int each = static_cast<int>(ceil_div(lanes * bytes_, kRegisterBytes)) + 1;
    return t.rows.size * t.depth / t.threads() / lanes * each;
  }

  int registers(const AttentionTiling& t) const {
    const MatrixInstruction& x = t.scores.instruction;
    int fragments = t.scores.columns.fragments();
    auto sums = static_cast<int>(ceil_div(a_.features, x.rows)) * x.sums.elements();
    if (t.sums.is_blocked) sums *= 2;
    auto query = static_cast<int>(ceil_div(a_.depth, x.depth)) * x.right.elements() * bytes_ /
                 kRegisterBytes;
    int step = kVectorBytes / kRegisterBytes;
    // From shared memory, a step's fragments of both operands are all read at once.
    int operands = t.holds_queries ? a_.products * fragments * query
                                   : step * (fragments + std::min(t.scores.rows.fragments(), 8));
    int keys = 0, values = 0;
    for (Runs runs : a_.key_runs) keys += fetched(t.scores, {runs, a_.keys, a_.depth});
    for (Runs runs : a_.value_runs) values += fetched(t.sums, {runs, a_.features, a_.keys});
    return a_.values * fragments * sums +
           t.scores.sums_per_thread() * (a_.products + a_.loaded_inputs) + operands +
           std::max(keys, values);
  }

  const AttentionShape& a_;
  const kernel::Gpu& gpu_;
  AttentionTiling base_;  // What all have in common.
  int bytes_;             // Of an operand's element.
};

}  // namespace

bool AttentionTiling::holds_weights() const {
  const MatrixInstruction& x = scores.instruction;
  return count_of(x.sums.lane_bits, &Step::row) == count_of(x.right.lane_bits, &Step::column);
}

AttentionTiling choose_tiling(const AttentionShape& shape, const kernel::Gpu& gpu) {
  Chooser chooser(shape, gpu);
  std::vector<AttentionTiling> tilings = chooser.tilings();
  KERMES_CHECK(!tilings.empty());
  auto lacking = [&](const AttentionTiling& t) { return chooser.lacking_registers(t); };
  int fewest = std::ranges::min(tilings | std::views::transform(lacking));
  std::erase_if(tilings, [&](const AttentionTiling& t) { return lacking(t) > fewest; });
  cost::rank(tilings, gpu, [&](const AttentionTiling& t) { return chooser.work(t); });
  return tilings[0];
}

}  // namespace kermes::schedule::gpu

namespace kermes::schedule {

ir::Fit attention_fit(const ir::AttentionSizes& sizes, const kernel::Gpu& gpu) {
  AttentionShape shape{sizes};
  shape.key_runs.assign(sizes.products, {.depth = sizes.depth});
  shape.value_runs.assign(sizes.values, {.outer = sizes.features});
  shape.is_sparse = true;
  gpu::Chooser chooser(shape, gpu);
  ir::Fit best = ir::Fit::None;
  for (const gpu::AttentionTiling& t : chooser.tilings())
    best = std::max(best, chooser.lacking_registers(t) > 0 ? ir::Fit::Spills : ir::Fit::Registers);
  return best;
}

}  // namespace kermes::schedule
