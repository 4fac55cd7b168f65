#include "plan/roots.h"

#include <algorithm>
#include <climits>

#include "ir/attention_gradient.h"
#include "ir/dot.h"
#include "plan/addressing.h"

namespace kermes::plan {

using namespace ir;

namespace {

// The most work, in simple instructions an element, that an op and all inlined into it may take.
constexpr int kBudgetReadOnce = 200;  // This only bounds the size of a kernel.
constexpr int kBudgetScalar = 16;
constexpr int kBudgetAllPairs = 100;  // For an array that is far larger than all that it reads.
constexpr int kBudgetKeptLong = 48;   // For one that would wait for a backward pass.
constexpr int kBudgetWidened = 32;    // For a product's operand that is stored in bytes.
constexpr int64_t kLargeBytes = 4 << 20, kFarLarger = 16;
constexpr int kBudgetReadAgain = 4;
constexpr int kBudgetReadOften = 1;
constexpr int64_t kManyTiles = 1024;  // In rows or columns of a Dot.

// Inlined ops are walked by recursion, and a chain of views has no cost to end it.
constexpr int kLongestChain = 256;

// In the same simple instructions.
constexpr int kFunctionCost = 10, kDivisionCost = 5;
constexpr int kCostForEachSource = 4;  // Of a pad, concatenation or gather: tests and addresses.

int own_cost(const Op& op) {
  if (kind(op.opcode) == OpKind::Function) return kFunctionCost;
  if (is_elementwise(op.opcode)) return op.opcode == Opcode::Div ? kDivisionCost : 1;
  if (op.opcode == Opcode::ShortReduce) return 1;
  bool chooses = kind(op.opcode) == OpKind::Movement && op.opcode != Opcode::DynamicSlice;
  return chooses ? kCostForEachSource * std::ssize(op.operands) : 0;
}

bool is_generated(const Op& op) {
  return op.opcode == Opcode::Constant || op.opcode == Opcode::Iota;
}

// Free to inline anywhere, so whoever reads it really reads its first operand.
bool is_transparent(const Op& op) {
  return kind(op.opcode) == OpKind::View || op.opcode == Opcode::DynamicSlice;
}

// Whether a tile of a product reads it again for each tile of its other operand.
bool is_factor(const Op& op, Value operand) {
  if (op.opcode == Opcode::Attention) return operand == op.operands[1] || operand == op.operands[2];
  if (op.opcode != Opcode::AttentionGradient) return op.opcode == Opcode::Dot;
  AttentionGradient parts = AttentionGradient::of(op);
  return std::ranges::count(joined(parts.keys, parts.values), operand) > 0;
}

bool repeats(const Op& op, Value operand) {
  if (is_step(op.opcode) || kind(op.opcode) == OpKind::Anchor) return false;
  if (op.opcode == Opcode::Concatenate || (op.opcode == Opcode::Pad && operand.rank() > 0))
    return false;
  return op.type().size() > operand.type().size();
}

// A Dot reads an operand again for each tile along the other. If those are many, an operand that is
// narrowed on its way in is better narrowed once: each pass then reads half as much.
Values narrowed_often(const Op& dot) {
  DotLabels labels(dot);
  Values narrowed;
  for (auto [x, other] :
       {std::pair(dot.operands[0], labels.rhs_only), std::pair(dot.operands[1], labels.lhs_only)}) {
    while (is_transparent(*x.op)) x = x.operand(0);
    if (x.is(Opcode::Convert) && byte_size(x.element()) < byte_size(x.operand(0).element()) &&
        labels.extent(other) >= kManyTiles) {
      narrowed.push_back(x);
    }
  }
  return narrowed;
}

struct Demand {
  int readers = 0;
  bool is_repeated = false;  // Some reader takes each element several times,
  bool is_factor = false;    // or multiplies by it.
  bool is_virtual = false;   // It makes a RaggedDot's operand.
  int last_reader = 0;
};

std::vector<Demand> find_demands(const Region& region, const std::vector<bool>& is_root) {
  std::vector<Demand> demands(region.ops.size());
  for (int id = static_cast<int>(region.ops.size()); id-- > 0;) {
    const Op& op = *region.ops[id];
    const Demand& own = demands[id];
    Demand passed_on =
        is_transparent(op) && !is_root[id] ? own : Demand{.readers = 1, .last_reader = id};
    for (size_t i = 0; i < op.operands.size(); ++i) {
      if (i > 0 && op.operands[i] == op.operands[i - 1] && is_elementwise(op.opcode)) continue;
      Demand& demand = demands[op.operands[i].op->id];
      bool is_gathered = own.is_virtual && op.opcode == Opcode::Gather && i == 0;
      demand.readers = std::min(demand.readers + passed_on.readers, 2);
      demand.is_repeated |= passed_on.is_repeated || (repeats(op, op.operands[i]) && !is_gathered);
      demand.is_factor |= passed_on.is_factor || is_factor(op, op.operands[i]) || is_gathered;
      demand.is_virtual |=
          op.opcode == Opcode::RaggedDot
              ? i < 2
              : own.is_virtual && !is_root[id] && !is_gathered && op.opcode != Opcode::Broadcast;
      demand.last_reader = std::max(demand.last_reader, passed_on.last_reader);
    }
  }
  return demands;
}

// What computing an element takes, with all that is inlined.
struct Work {
  static Work of_stored(const Op& op) {
    return {.full_reads = 1,
            .source = &op,
            .largest_read = op.type().size(),
            .addressing = Addressing::of_stored(op)};
  }

  void include(const Work& operand, bool is_full) {
    addressing.include(operand.addressing);
    cost = std::min(cost + operand.cost, kBudgetReadOnce + 1);
    chain = std::max(chain, operand.chain + 1);
    largest_read = std::max(largest_read, operand.largest_read);
    if (!is_full || operand.full_reads == 0) return;
    source = full_reads == 0 || source == operand.source ? operand.source : nullptr;
    full_reads = std::min(full_reads + operand.full_reads, 2);
  }

  int cost = 0;
  int full_reads = 0;          // Of arrays about as large as the op's own.
  const Op* source = nullptr;  // If those are all of one array.
  int64_t largest_read = 0;
  int chain = 0;
  Addressing addressing;
};

int budget(const Op& op, const Demand& demand, const Work& work, bool is_kept_long) {
  bool often = demand.is_repeated || demand.is_factor;
  if (demand.is_virtual) return INT_MAX;
  if (demand.readers <= 1 && !often) return kBudgetReadOnce;
  if (op.type().size() == 1) return kBudgetScalar;
  int bytes = byte_size(op.type().element),
      source_bytes = work.source ? byte_size(work.source->type().element) : INT_MAX;
  if (!demand.is_repeated && demand.is_factor && source_bytes == 1 && bytes > 1)
    return kBudgetWidened;
  if (op.type().bytes() >= kLargeBytes && !demand.is_factor) {
    if (work.largest_read * kFarLarger <= op.type().size()) return kBudgetAllPairs;
    if (!often && source_bytes <= bytes && is_kept_long) return kBudgetKeptLong;
  }
  if (work.full_reads > 1) return 0;  // Recomputing would read more memory than it saves.
  return often ? kBudgetReadOften : kBudgetReadAgain;
}

// For each op, how many products and loops come before it.
std::vector<int> count_heavy_ops(const Region& region) {
  std::vector<int> counts{0};
  for (const auto& op : region.ops) {
    Anchor anchor = traits(op->opcode).anchor;
    counts.push_back(counts.back() + (anchor == Anchor::Contraction ||
                                      anchor == Anchor::Attention || op->opcode == Opcode::While));
  }
  return counts;
}

// If element i of a broadcast is element i / n of its operand, n.
int64_t repeat_of(const Op& broadcast) {
  const Dims& mapping = broadcast.get<Broadcasting>().mapping;
  const Type& from = broadcast.operands[0].type();
  const Dims& dims = broadcast.type().dims;
  int64_t leading = 1;
  for (int64_t dim = 0, next = 0; leading < from.size(); ++dim) {
    if (dims[dim] == 1) continue;
    while (from.dims[next] == 1) ++next;
    if (mapping[next++] != dim) return Cone::kAnywhere;
    leading *= dims[dim];
  }
  return broadcast.type().size() / from.size();
}

int64_t repeat_through(const Op& op, int64_t repeat) {
  if (is_elementwise(op.opcode) || op.opcode == Opcode::Reshape) return repeat;
  return op.opcode == Opcode::Broadcast ? repeat * repeat_of(op) : Cone::kAnywhere;
}

}  // namespace

Value storage_of(Value value) {
  while (value.is(Opcode::Reshape)) value = value.operand(0);
  return value;
}

Roots::Roots(const Region& region) : is_root_(region.ops.size()) {
  auto require = [&](Value value) { is_root_[storage_of(value).op->id] = true; };
  std::ranges::for_each(region.results, require);
  for (const auto& op : region.ops) {
    OpKind of = kind(op->opcode);
    if (of == OpKind::Anchor || is_step(op->opcode) ||
        (of == OpKind::Source && !is_generated(*op))) {
      is_root_[op->id] = true;
    }
    size_t in_memory = is_step(op->opcode) ? op->operands.size() : targets_of(*op);
    for (size_t i = 0; i < in_memory; ++i) require(op->operands[i]);
    if (op->opcode == Opcode::Dot) std::ranges::for_each(narrowed_often(*op), require);
  }

  std::vector<Demand> demands = find_demands(region, is_root_);
  std::vector<int> heavy_ops = count_heavy_ops(region);
  std::vector<Work> work(region.ops.size());
  for (const auto& op : region.ops) {
    if (is_generated(*op) || op->types.empty()) continue;
    Work& own = work[op->id];
    own.cost = own_cost(*op);
    if (is_transparent(*op)) {
      Value viewed = op->operands[0];
      if (work[viewed.op->id].addressing.is_too_long_for(*op)) {
        require(viewed);
        work[viewed.op->id] = Work::of_stored(*viewed.op);
      }
    }
    for (Value operand : op->operands)
      own.include(work[operand.op->id], operand.type().size() >= op->type().size());
    if (op->opcode == Opcode::ShortReduce) {
      own.cost *= static_cast<int>(op->operands[0].type().size() / op->type().size());
      own.full_reads *= 2;
      own.source = nullptr;
    }
    if (!is_root_[op->id] && !is_transparent(*op)) {
      const Demand& demand = demands[op->id];
      bool is_kept_long = heavy_ops[demand.last_reader] - heavy_ops[op->id] > 1;
      is_root_[op->id] = own.cost > budget(*op, demand, own, is_kept_long);
    }
    if (own.chain > kLongestChain && op->opcode != Opcode::Reshape) is_root_[op->id] = true;
    own.addressing = own.addressing.through(*op);
    if (is_root_[op->id]) own = Work::of_stored(*op);

    // What is written in place must not be computed from the array while that changes.
    Values targets(op->operands.begin(), op->operands.begin() + targets_of(*op));
    for (size_t i = targets.size(); !targets.empty() && i < op->operands.size(); ++i) {
      for (const Cone::Read& read : cone({op->operands[i]}, Cone::kAnywhere).reads) {
        if (std::ranges::count(targets, read.root, storage_of) > 0) require(op->operands[i]);
      }
    }
  }
}

void Roots::extend(Cone& cone, std::unordered_map<Value, int64_t>& seen, Value value,
                   int64_t repeat) const {
  auto [at, is_new] = seen.try_emplace(value, repeat);
  if (!is_new && (at->second == repeat || at->second == Cone::kAnywhere)) return;
  if (!is_new) repeat = at->second = Cone::kAnywhere;
  const Op& op = *value.op;
  if (contains(op) && !is_generated(op)) {
    if (is_new) cone.reads.push_back({value});
    std::ranges::find(cone.reads, value, &Cone::Read::root)->repeat = repeat;
    return;
  }
  if (is_new) cone.inlined.push_back(&op);
  for (Value operand : op.operands) extend(cone, seen, operand, repeat_through(op, repeat));
}

Cone Roots::cone(const Values& values, int64_t repeat) const {
  Cone cone;
  std::unordered_map<Value, int64_t> seen;
  for (Value value : values) extend(cone, seen, value, repeat);
  return cone;
}

Cone Roots::cone_of(const Op& op) const { return cone(op.operands, repeat_through(op, 1)); }

}  // namespace kermes::plan
