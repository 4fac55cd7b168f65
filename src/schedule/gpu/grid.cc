#include "schedule/gpu/grid.h"

#include <algorithm>
#include <bit>

#include "support/arithmetic.h"

namespace kermes::schedule::gpu {

using kernel::Builder;

namespace {

// AMD counts the threads of a grid in 32 bits, and NVIDIA its groups in 31.
constexpr int64_t kMaxGridThreads = INT32_MAX;

}  // namespace

int power_of_two(int64_t n, int limit) {
  return std::min<int>(std::bit_ceil<unsigned>(std::clamp<int64_t>(n, 1, limit)), limit);
}

void if_below(Builder& b, const Index& index, int64_t count, const Body& body) {
  if (index.max() < count) return body(index);
  b.when(b.less(index, count), [&] { body(b.index_of(b.value_of(index), 0, count - 1)); });
}

Clamped::Clamped(Builder& b, const Index& index, int64_t count) : index(index) {
  if (index.max() < count) return;
  is_real = b.less(index, count);
  kernel::Value nearest = b.math(ir::Opcode::Min, {b.value_of(index), b.value_of(count - 1)});
  this->index = b.index_of(nearest, std::min(index.min(), count - 1), count - 1);
}

void launch_groups(Builder& b, int64_t count, int threads, const GroupBody& body) {
  int64_t rounds = ceil_div(count, kMaxGridThreads / threads), groups = ceil_div(count, rounds);
  Index group = b.group_id(groups), thread = b.thread_id(threads);
  b.loop(rounds, [&](const Index& round) {
    if_below(b, round * groups + group, count, [&](const Index& item) { body(item, thread); });
    if (rounds > 1) b.barrier();  // The next round writes the same shared memory.
  });
}

Index by_chiplet(Builder& b, const kernel::Gpu& gpu, const Index& group, int64_t groups) {
  int64_t chiplets =
      gpu.units_per_chiplet > 0 ? ceil_div(gpu.compute_units, gpu.units_per_chiplet) : 1;
  if (chiplets == 1 || groups <= chiplets) return group;
  Index chiplet = group % chiplets;
  Index longer_before = Clamped(b, chiplet, groups % chiplets + 1).index;
  return b.index_of(b.value_of(chiplet * (groups / chiplets) + longer_before + group / chiplets), 0,
                    groups - 1);
}

}  // namespace kermes::schedule::gpu
