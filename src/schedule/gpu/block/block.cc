#include "schedule/gpu/block/block.h"

#include <algorithm>

#include "ir/dot.h"
#include "ir/grid.h"
#include "ir/resident.h"
#include "schedule/analysis.h"
#include "schedule/gpu/block/writer.h"
#include "schedule/gpu/grid.h"
#include "schedule/schedule.h"
#include "support/arithmetic.h"

namespace kermes::schedule {

namespace gpu::block {
namespace {

constexpr int kMostDrafts = 12;
// For a thread. Only sums that stay in registers between products are worth a long compilation.
constexpr int64_t kInstructionsWithProducts = 12'000, kInstructions = 2'500;
constexpr int64_t kSharedBytes = 64 << 10;
constexpr int kElementsPerThread = 16;

struct Sizes {
  int64_t largest = 1;                   // Of the blocks that are stored or reduced.
  std::optional<int64_t> shortest_side;  // Of any product's result.
};

void measure(const ir::Region& region, Sizes& sizes) {
  for (const auto& op : region.ops) {
    if (op->opcode == ir::Opcode::Dot) {
      ir::DotLabels labels(*op);
      int64_t side = std::max(labels.extent(labels.lhs_only), labels.extent(labels.rhs_only));
      sizes.shortest_side = std::min(sizes.shortest_side.value_or(side), side);
    } else if (kind(op->opcode) == ir::OpKind::Anchor) {
      sizes.largest = std::max(sizes.largest, ir::elements_touched(*op));
    } else {
      for (const ir::RegionPtr& inner : op->regions) measure(*inner, sizes);
    }
  }
}

// Each wave reads all of one operand of a product, so it should have two fragments of the other.
int fewest_threads(const Sizes& sizes, const kernel::Gpu& gpu) {
  constexpr int kRowsPerWave = 32;
  int64_t wanted = sizes.shortest_side ? *sizes.shortest_side / kRowsPerWave * gpu.wave_size
                                       : sizes.largest / kElementsPerThread;
  return std::max(power_of_two(wanted, kGroupThreads), gpu.wave_size);
}

Findings write(kernel::Builder& b, const ir::Op& grid, const Arguments& arrays,
               const kernel::Gpu& gpu, const Choice& choice) {
  Findings found;
  launch_groups(b, ir::items_of(grid), choice.threads, [&](const Index& item, const Index& thread) {
    Workgroup group(b, gpu, thread, choice.findings, choice.budget);
    write_item(group, *grid.regions[0], arrays, item);
    found = std::move(group.found);
  });
  return found;
}

bool fits(const kernel::Kernel& kernel, const kernel::Gpu& gpu) {
  int64_t bytes = 0;
  for (const kernel::Array& array : kernel.arrays) {
    if (array.space == kernel::Space::Shared)
      bytes += round_up(array.size * byte_size(array.element), kernel::kArrayAlignment);
  }
  return bytes <= std::min<int64_t>(gpu.shared_bytes, kSharedBytes);
}

std::optional<Choice> draft(const ir::Op& grid, const kernel::Gpu& gpu, Choice choice) try {
  const ir::Values& parameters = grid.regions[0]->parameters;
  for (int i = 0; i < kMostDrafts; ++i) {
    kernel::Builder b("draft", ir::ElementType::I64);
    Arguments arrays;
    for (ir::Value x : std::span(parameters).first(parameters.size() - 1))
      arrays.push_back(b.argument(cat("array", arrays.size()), x.element(), x.type().size()));
    Findings found = write(b, grid, arrays, gpu, choice);
    if (found == choice.findings)
      return fits(b.finish(), gpu) ? std::optional(choice) : std::nullopt;
    choice.findings = std::move(found);
  }
  return std::nullopt;
} catch (const Unfit&) {
  return std::nullopt;
}

}  // namespace

std::optional<Choice> choose(const ir::Op& resident, const kernel::Gpu& gpu) {
  if (!is_grid(resident)) return std::nullopt;
  Sizes sizes;
  measure(*resident.regions[0], sizes);
  int64_t budget = sizes.shortest_side ? kInstructionsWithProducts : kInstructions;
  std::optional<Choice> best;
  for (int threads = fewest_threads(sizes, gpu); threads <= kGroupThreads; threads *= 2) {
    if (std::optional<Choice> choice = draft(resident, gpu, {threads, budget}))
      best = std::move(choice);
    if (best && !best->findings.is_crowded) break;
  }
  return best;
}

void write(kernel::Builder& b, const plan::Fusion& fusion, const Arguments& arguments,
           const kernel::Gpu& gpu, const Choice& choice) {
  const ir::Op& grid = anchor_of(fusion);
  size_t targets = targets_of(grid), inputs = fusion.body->parameters.size();
  KERMES_CHECK(arguments.size() == inputs + grid.types.size() - targets);  // It has no workspace.
  auto some = [&](size_t first, size_t end) {
    return ir::pick(arguments, ir::sequence(first, end));
  };
  Arguments results = ir::joined(some(0, targets), some(inputs, arguments.size()));
  Arguments read = some(targets, grid.operands.size() - 1);
  KERMES_CHECK(write(b, grid, ir::joined(results, read), gpu, choice) == choice.findings);
}

}  // namespace gpu::block

bool stays_in_registers(const ir::Op& resident, const kernel::Gpu& gpu) {
  return gpu::block::choose(resident, gpu).has_value();
}

}  // namespace kermes::schedule
