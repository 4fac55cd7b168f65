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
  bool is_double = std::ranges::any_of(fusion.body->ops, [&](const auto& op) {
    bool is_kept = !is_elementwise(op->opcode) && op->opcode != ir::Opcode::Constant;
    return op->type().element == ir::ElementType::F64 && op->type().size() > 1 &&
           (is_kept || std::ranges::count(fusion.body->results, op->result()) > 0);
  });
  return cpu.vector_bytes / (is_double ? 8 : 4);
}

// Roughly the cycles of the longest chain of steps in an element's work.
int64_t latency_of(const plan::Fusion& fusion) {
  constexpr int kFunction = 48, kDivision = 12, kFloatOp = 3;
  std::vector<int64_t> ready;
  for (const auto& op : fusion.body->ops) {
    int64_t& own = ready.emplace_back(0);
    if (kind(op->opcode) == ir::OpKind::Anchor || op->type().size() == 1) continue;
    for (ir::Value x : op->operands) own = std::max(own, ready[x.op->id]);
    if (!is_elementwise(op->opcode)) continue;
    bool divides = op->opcode == ir::Opcode::Div || op->opcode == ir::Opcode::Sqrt ||
                   op->opcode == ir::Opcode::Rsqrt;
    own += divides                                    ? kDivision
           : kind(op->opcode) == ir::OpKind::Function ? kFunction
           : is_float(op->type().element)             ? kFloatOp
                                                      : 1;
  }
  return std::ranges::max(ready);
}

// A processor looks too short a way ahead to overlap one vector's long chain with the next one's.
// More at once take longer to compile, which only a large array repays.
int vectors_to_interleave(const plan::Fusion& fusion) {
  constexpr int64_t kLongChain = 48, kMaxInstructions = 1200, kLargeArray = 1 << 16;
  int64_t latency = latency_of(fusion), cost = cost_of(fusion);
  if (latency < kLongChain || 2 * cost > kMaxInstructions) return 1;
  bool is_large = fusion.body->results[0].type().size() >= kLargeArray;
  return is_large && latency >= 3 * kLongChain && 4 * cost <= kMaxInstructions ? 4 : 2;
}

// The smaller of a part's own count and what is left of `in_all`.
Index steps(Builder& b, const Part& part, int64_t in_part, int64_t in_all) {
  if (part.size >= part.total) return in_all;
  Index left = in_all - part.number * in_part;
  if (left.min() >= in_part) return in_part;
  return b.index_of(b.math(ir::Opcode::Min, {b.value_of(left), b.value_of(in_part)}), 0, in_part);
}

// For each run that the part meets: where the run begins, and the range of it that is in the part.
void for_stretches(Builder& b, const Part& part, int64_t run,
                   const std::function<void(const Index&, const Index&, const Index&)>& body) {
  int64_t runs = part.total / run;
  if (part.size >= part.total) return b.loop(runs, [&](const Index& i) { body(i * run, 0, run); });
  auto visit = [&](const Index& first, const Index& count, const Body& at) {
    b.loop(count,
           [&](const Index& i) { at(b.index_of(b.value_of(first + i), 0, runs - 1) * run); });
  };
  if (part.size % run == 0) {
    return visit(part.begin() / run, whole_steps(b, part, run),
                 [&](const Index& start) { body(start, 0, run); });
  }
  Index begin = part.begin(), end = clamped(b, begin + part.size, 1, part.total);
  auto meet = [&](const Index& start) {
    body(start, clamped(b, begin - start, 0, run - 1), clamped(b, end - start, 1, run));
  };
  if (runs == 1) return meet(0);
  visit(begin / run, (end - 1) / run - begin / run + 1, meet);
}

}  // namespace

Context::Context(Builder& b, const plan::Fusion& fusion, const Arguments& arguments,
                 const kernel::Cpu& cpu)
    : fusion(fusion),
      cpu(cpu),
      b(b),
      elements(b, fusion, arguments),
      lanes(vector_lanes(fusion, cpu)),
      interleaved_lanes(lanes * vectors_to_interleave(fusion)) {}

Index whole_steps(Builder& b, const Part& part, int64_t step) {
  return steps(b, part, part.size / step, part.total / step);
}

Index all_steps(Builder& b, const Part& part, int64_t step) {
  return steps(b, part, part.size / step, ceil_div(part.total, step));
}

void for_runs(Builder& b, const Part& part, int step,
              const std::function<void(const Index&, int)>& body) {
  b.loop(whole_steps(b, part, step), [&](const Index& i) {
    Index first = part.begin() + i * step;
    // A vector that seemed able to pass the end of a row would be gathered.
    if (step > 1 && first.max() + step > part.total)
      first = b.index_of(b.value_of(first / step), 0, part.total / step - 1) * step;
    body(first, step);
  });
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

void for_vectors_in_runs(Builder& b, const Part& part, int64_t run, int lanes, const Body& body) {
  if (run == part.total || run % lanes == 0) return for_vectors(b, part, lanes, body);
  int count = std::min<int64_t>(run, lanes);
  if (lanes % run == 0) return for_vectors(b, part, count, body);
  for_stretches(b, part, run, [&](const Index& start, const Index& from, const Index& to) {
    auto at = [&](const Index& place, int length) {
      return start + b.index_of(b.value_of(place), 0, run - length) + b.lanes(length);
    };
    Index vectors = (to - from) / count, rest = from + vectors * count;
    b.loop(vectors, [&](const Index& i) { body(at(from + i * count, count)); });
    b.loop(to - rest, [&](const Index& i) { body(at(rest + i, 1)); });
  });
}

void cover_runs(Builder& b, const Part& part, int64_t run, int lanes, const Body& body,
                int unroll) {
  bool has_whole_runs = part.size >= part.total || part.size % run == 0;
  if (!has_whole_runs && run % lanes == 0 && part.size % lanes == 0) {
    return for_runs(b, part, lanes, [&](const Index& first, int) { body(first); });
  }
  for_stretches(b, part, run, [&](const Index& start, const Index& from, const Index& to) {
    auto visit = [&](const Index& i) {
      body(start + clamped(b, from + i * lanes, 0, run - lanes));
    };
    if (!has_whole_runs || run > unroll * lanes)
      return b.loop((to - from + (lanes - 1)) / lanes, visit);
    for (int64_t i = 0; i * lanes < run; ++i) visit(i);
  });
}

Index clamped(Builder& b, const Index& index, int64_t least, int64_t most) {
  if (index.min() >= least && index.max() <= most) return index;
  if (index.terms().empty()) return std::clamp(index.offset(), least, most);
  kernel::Value value = b.value_of(index);
  if (index.min() < least) value = b.math(ir::Opcode::Max, {value, b.value_of(least)});
  if (index.max() > most) value = b.math(ir::Opcode::Min, {value, b.value_of(most)});
  return b.index_of(value, std::clamp(index.min(), least, most),
                    std::clamp(index.max(), least, most));
}

void for_nest(Builder& b, const Dims& sizes, const Body& body) {
  if (sizes.empty()) return body(0);
  for_nest(b, {sizes.begin(), sizes.end() - 1}, [&](const Index& outer) {
    b.loop(sizes.back(), [&](const Index& i) { body(outer * sizes.back() + i); });
  });
}

kernel::Value widened(Builder& b, kernel::Value x, int lanes) {
  int count = x->type.lanes;
  if (count == lanes) return x;
  if (count == 1) return b.join({x, b.constant(x->type.element, 0, lanes - 1)});
  std::vector<int> picks;
  for (int lane = 0; lane < lanes; ++lane) picks.push_back(std::min(lane, count));
  return b.shuffle(x, b.constant(x->type.element, 0, count), picks);
}

// By perfect shuffles, each of which is one instruction: first of the elements within each 16
// bytes, and then of those groups.
void transpose(Builder& b, kernel::Values& rows) {
  int size = std::ssize(rows), group = std::min(size, 16 / byte_size(rows[0]->type.element));
  auto mixed = [&](int first, int second, const auto& pick) {
    std::vector<int> picks(size);
    for (int lane = 0; lane < size; ++lane) picks[lane] = pick(lane / group, lane % group);
    return b.shuffle(rows[first], rows[second], picks);
  };
  kernel::Values next(size);
  for (int round = 1; round < group; round *= 2, rows = next) {
    for (int i = 0; i < size; ++i) {
      int first = i - i % group + i % group / 2, half = i % 2 * group / 2;
      next[i] = mixed(first, first + group / 2,
                      [&](int g, int j) { return j % 2 * size + g * group + half + j / 2; });
    }
  }
  for (int round = group; round < size; round *= 2, rows = next) {
    for (int i = 0; i < size; ++i) {
      int first = i % (size / 2) / group * 2 * group + i % group, odd = i / (size / 2);
      next[i] =
          mixed(first, first + group, [&](int g, int j) { return (2 * g + odd) * group + j; });
    }
  }
}

int64_t useful_groups(const kernel::Cpu& cpu, int64_t work) {
  if (cpu.threads == 1) return 1;
  int64_t groups = std::clamp<int64_t>(work / kWorkPerGroup, 1, cpu.threads * kGroupsPerThread);
  return groups > cpu.threads ? groups - groups % cpu.threads : groups;
}

void parallel_for(Builder& b, int64_t count, int64_t groups, const Body& body) {
  groups = std::min(groups, count);
  if (groups <= 1) return b.loop(count, body);
  // Shares differ by one at most, and so do those of any two threads.
  Index group = b.group_id(groups), first = group * count / groups, share = count / groups;
  if (count % groups != 0) {
    share = b.index_of(b.value_of((group + 1) * count / groups - first), count / groups,
                       count / groups + 1);
  }
  // As a variable of its own, the index has its true range and simple divisions.
  b.loop(share, [&](const Index& i) { body(b.index_of(b.value_of(first + i), 0, count - 1)); });
}

}  // namespace kermes::schedule::host
