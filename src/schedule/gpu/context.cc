#include "schedule/gpu/context.h"

#include <algorithm>
#include <numeric>

#include "support/arithmetic.h"

namespace kermes::schedule::gpu {

using kernel::Builder;

namespace {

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

void for_groups(Context& c, int64_t count, int threads, const GroupBody& body) {
  if (!c.resident_thread) return launch_groups(c.b, count, threads, body);
  c.b.loop(count, [&](const Index& item) {
    if_below(c.b, *c.resident_thread, threads, [&](const Index& thread) { body(item, thread); });
  });
}

void for_threads(Context& c, int64_t count, const Body& body) {
  int threads = std::min<int64_t>(count, c.group_threads);
  for_groups(c, ceil_div(count, threads), threads, [&](const Index& group, const Index& thread) {
    if_below(c.b, group * threads + thread, count, body);
  });
}

Panel::Operand fused_operand(Context& c, ir::Value value, const OperandShape& shape,
                             std::function<Indices(const Index&, const Index&)> indices) {
  auto load = [&c, value, indices = std::move(indices)](const Index& outer, const Index& k) {
    Indices at = indices(outer, k);
    c.elements.start_loads(value, at);
    return [&c, value, at] { return c.elements.at(value, at); };
  };
  return {load, shape,
          value.is(ir::Opcode::Parameter) ? std::optional(value.element()) : std::nullopt};
}

}  // namespace kermes::schedule::gpu
