#include "schedule/gpu/grid.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "support/arithmetic.h"

namespace kermes::schedule::gpu {

using kernel::Builder;

namespace {

// AMD counts the threads of a grid in 32 bits, and NVIDIA its groups in 31.
constexpr int64_t kMaxGridThreads = INT32_MAX;
// Bounds on straight-line code: the first saves compile time, and the second registers.
constexpr int64_t kMaxCost = 512;
constexpr int kMaxElements = 16;

// A value that stays in registers counts for less, so that bf16 summed as f32 is read in full.
int widest_bytes(const plan::Fusion& fusion) {
  int bytes = 1;
  for (const auto& op : fusion.body->ops) {
    if (op->type().size() <= 1) continue;
    bool is_read = op->opcode == ir::Opcode::Parameter;
    bool is_stored = op->opcode != ir::Opcode::Reduce &&
                     std::ranges::count(fusion.body->results, op.get(), &ir::Value::op) > 0;
    bytes = std::max(bytes, byte_size(op->type().element) / (is_read || is_stored ? 1 : 2));
  }
  return bytes;
}

}  // namespace

Context::Context(Builder& b, const plan::Fusion& fusion, const Arguments& arguments,
                 const kernel::Gpu& gpu, std::optional<Index> resident_thread)
    : fusion(fusion),
      gpu(gpu),
      b(b),
      elements(b, fusion, arguments),
      max_elements(power_of_two(kMaxCost / cost_of(fusion), kMaxElements)),
      max_lanes(std::min(max_elements, kVectorBytes / widest_bytes(fusion))),
      resident_thread(std::move(resident_thread)),
      group_threads(this->resident_thread ? this->resident_thread->max() + 1 : kGroupThreads) {}

int Context::lanes_along(const Probe::Axis& axis) const {
  return static_cast<int>(std::gcd(axis.size, max_lanes));
}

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

void for_groups(Context& c, int64_t count, int threads, const GroupBody& body) {
  if (!c.resident_thread) return launch_groups(c.b, count, threads, body);
  c.b.loop(count, [&](const Index& item) {
    if_below(c.b, *c.resident_thread, threads, [&](const Index& thread) { body(item, thread); });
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

void for_threads(Context& c, int64_t count, const Body& body) {
  int threads = std::min<int64_t>(count, c.group_threads);
  for_groups(c, ceil_div(count, threads), threads, [&](const Index& group, const Index& thread) {
    if_below(c.b, group * threads + thread, count, body);
  });
}

}  // namespace kermes::schedule::gpu
