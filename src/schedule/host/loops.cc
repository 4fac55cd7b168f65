#include "schedule/host/loops.h"

#include <algorithm>

#include "support/arithmetic.h"

namespace kermes::schedule::host {

using kernel::Builder;

namespace {

// About two microseconds, which is what it costs to hand work to a spinning thread.
constexpr int64_t kWorkPerGroup = 12'000;
// More groups than threads let the others make up for one that is interrupted.
constexpr int64_t kGroupsPerThread = 4;

int vector_lanes(const plan::Fusion& fusion, const kernel::Cpu& cpu) {
  bool is_double = std::ranges::any_of(fusion.body->ops, [](const auto& op) {
    return op->type().element == ir::ElementType::F64 && op->type().size() > 1;
  });
  return cpu.vector_bytes / (is_double ? 8 : 4);
}

// The smaller of a part's own count and what is left of `in_all`.
Index steps(Builder& b, const Part& part, int64_t in_part, int64_t in_all) {
  if (part.size >= part.total) return in_all;
  Index left = in_all - part.number * in_part;
  if (left.min() >= in_part) return in_part;
  return b.index_of(b.math(ir::Opcode::Min, {b.value_of(left), b.value_of(in_part)}), 0, in_part);
}

}  // namespace

Context::Context(Builder& b, const plan::Fusion& fusion, const Arguments& arguments,
                 const kernel::Cpu& cpu)
    : fusion(fusion),
      cpu(cpu),
      b(b),
      elements(b, fusion, arguments),
      lanes(vector_lanes(fusion, cpu)) {}

Index whole_steps(Builder& b, const Part& part, int64_t step) {
  return steps(b, part, part.size / step, part.total / step);
}

Index all_steps(Builder& b, const Part& part, int64_t step) {
  return steps(b, part, part.size / step, ceil_div(part.total, step));
}

void for_runs(Builder& b, const Part& part, int step,
              const std::function<void(const Index&, int)>& body) {
  b.loop(whole_steps(b, part, step), [&](const Index& i) { body(part.begin() + i * step, step); });
  if (int rest = part.total % step; rest > 0) {
    int64_t first = part.total - rest;
    // Written from the part's beginning, so that `index - part.begin()` is a constant.
    b.when(b.less(first / part.size - 1, part.number),
           [&] { body(part.begin() + first % part.size, rest); });
  }
}

void for_vectors(Builder& b, const Part& part, int lanes, const Body& body) {
  for_runs(b, part, lanes, [&](const Index& first, int count) { body(first + b.lanes(count)); });
}

void for_each(Builder& b, const Part& part, const Body& body) { for_vectors(b, part, 1, body); }

void for_nest(Builder& b, const Dims& sizes, const Body& body) {
  if (sizes.empty()) return body(0);
  for_nest(b, {sizes.begin(), sizes.end() - 1}, [&](const Index& outer) {
    b.loop(sizes.back(), [&](const Index& i) { body(outer * sizes.back() + i); });
  });
}

// By swapping ever larger blocks across the diagonal.
void transpose(Builder& b, kernel::Values& rows) {
  int size = std::ssize(rows);
  for (int block = 1; block < size; block *= 2) {
    std::vector<int> low, high;
    for (int lane = 0; lane < size; ++lane) {
      low.push_back(lane & block ? size + lane - block : lane);
      high.push_back(lane & block ? size + lane : lane + block);
    }
    for (int i = 0; i < size; ++i) {
      if (i & block) continue;
      kernel::Value upper = rows[i], lower = rows[i + block];
      rows[i] = b.shuffle(upper, lower, low);
      rows[i + block] = b.shuffle(upper, lower, high);
    }
  }
}

int64_t useful_groups(const kernel::Cpu& cpu, int64_t work) {
  if (cpu.threads == 1) return 1;
  int64_t groups = std::clamp<int64_t>(work / kWorkPerGroup, 1, cpu.threads * kGroupsPerThread);
  return groups > cpu.threads ? groups - groups % cpu.threads : groups;
}

void parallel_for(Builder& b, int64_t count, int64_t groups, const Body& body) {
  if (groups == 1) return b.loop(count, body);
  int64_t share = ceil_div(count, groups);
  for_each(b, {b.group_id(ceil_div(count, share)), share, count}, [&](const Index& i) {
    // As a variable of its own, the index has its true range and simple divisions.
    body(b.index_of(b.value_of(i), 0, count - 1));
  });
}

}  // namespace kermes::schedule::host
