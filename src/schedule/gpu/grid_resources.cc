#include "schedule/gpu/grid_resources.h"

#include <algorithm>

#include "ir/resident.h"
#include "schedule/gpu/schedules.h"
#include "schedule/resident.h"

namespace kermes::schedule::gpu {
namespace {

void visit(kernel::Block& block, const std::function<void(kernel::Instruction&)>& action) {
  for (auto& instruction : block) {
    action(*instruction);
    visit(instruction->body, action);
    visit(instruction->otherwise, action);
  }
}

// In fusions, each of which ends with a FullBarrier.
struct Life {
  int first = -1, last = -1;
};

}  // namespace

int grid_threads(const plan::Plan& body, const kernel::Gpu& gpu) {
  constexpr int kElementsPerThread = 4;
  int64_t largest = 1;
  std::optional<int> of_products;
  for (const plan::Fusion& fusion : body.fusions) {
    if (fusion.anchor == plan::Anchor::Contraction) {
      of_products = std::min(of_products.value_or(kGroupThreads), contraction_threads(fusion, gpu));
    }
    for (const auto& op : fusion.body->ops) largest = std::max(largest, ir::elements_touched(*op));
  }
  return of_products.value_or(
      std::max(gpu.wave_size, power_of_two(largest / kElementsPerThread, kGroupThreads)));
}

void reuse_shared_arrays(kernel::Kernel& kernel) {
  std::vector<Life> lives(kernel.arrays.size());
  int now = 0;
  visit(kernel.body, [&](const kernel::Instruction& instruction) {
    now += instruction.op == kernel::Op::FullBarrier;
    if (instruction.array < 0) return;
    Life& life = lives[instruction.array];
    life = {life.first < 0 ? now : life.first, now};
  });

  std::vector<kernel::Array> kept;
  std::vector<int> busy_until, places;
  for (size_t id = 0; const kernel::Array& array : kernel.arrays) {
    Life life = lives[id++];
    bool takes_turns = array.space == kernel::Space::Shared && !ResidentWriter::is_buffer(array);
    auto misfit = [&](size_t place) { return std::abs(kept[place].size - array.size); };
    size_t best = kept.size();
    for (size_t place = 0; takes_turns && place < kept.size(); ++place) {
      bool is_free = busy_until[place] < life.first && kept[place].element == array.element;
      if (is_free && (best == kept.size() || misfit(place) < misfit(best))) best = place;
    }
    if (best == kept.size()) {
      kept.push_back(array);
      busy_until.emplace_back();
    }
    kept[best].size = std::max(kept[best].size, array.size);
    kept[best].written |= array.written;
    busy_until[best] = takes_turns ? life.last : INT32_MAX;
    places.push_back(static_cast<int>(best));
  }
  kernel.arrays = std::move(kept);
  visit(kernel.body, [&](kernel::Instruction& instruction) {
    if (instruction.array >= 0) instruction.array = places[instruction.array];
  });
}

}  // namespace kermes::schedule::gpu
