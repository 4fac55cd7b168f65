#include "plan/roots.h"

#include <algorithm>
#include <climits>
#include <unordered_set>

#include "ir/dot.h"
#include "ir/uses.h"
#include "plan/addressing.h"
#include "plan/demands.h"

namespace kermes::plan {

using namespace ir;

namespace {

// The most work, in simple instructions an element, that an op and all inlined into it may take.
constexpr int kBudgetReadOnce = 200;  // This only bounds the size of a kernel.
constexpr int kBudgetScalar = 16;
constexpr int kBudgetAllPairs = 100;  // For an array that is far larger than all that it reads.
constexpr int kBudgetKeptLong =
    48;  // For one that widens another, or would wait for a backward pass.
constexpr int kBudgetWidened = 40;  // For a product's operand that is stored in bytes.
constexpr int64_t kFarLarger = 16;
constexpr int kBudgetReadAgain = 4;
constexpr int kBudgetOfTheModel = 24;  // The model knows nothing of the time that compiling takes.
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

Value behind_views(Value x) {
  while (is_transparent(*x.op)) x = x.operand(0);
  return x;
}

// A Dot reads an operand again for each tile along the other. If those are many, an operand that is
// narrowed on its way in is better narrowed once: each pass then reads half as much.
Values narrowed_often(const Op& dot) {
  DotLabels labels(dot);
  Values narrowed;
  for (auto [x, other] :
       {std::pair(dot.operands[0], labels.rhs_only), std::pair(dot.operands[1], labels.lhs_only)}) {
    x = behind_views(x);
    if (x.is(Opcode::Convert) && byte_size(x.element()) < byte_size(x.operand(0).element()) &&
        labels.extent(other) >= kManyTiles) {
      narrowed.push_back(x);
    }
  }
  return narrowed;
}

// Whether it is a convolution's padding, which leaves each pixel's channels in whole vectors.
bool pads_only_pixels(const Op& op) {
  constexpr int64_t kVectorBytes = 16;
  if (op.opcode != Opcode::Pad || !op.operands[1].is(Opcode::Constant)) return false;
  const auto& [low, high, interior] = op.get<Padding>();
  return std::ranges::count(interior, 0) == std::ssize(interior) && low.back() == 0 &&
         high.back() == 0 &&
         op.type().dims.back() * byte_size(op.type().element) % kVectorBytes == 0;
}

// What computing an element takes, with all that is inlined.
struct Work {
  static Work of_stored(const Op& op, const Demand& demand) {
    return {.full_reads = 1,
            .source = &op,
            .element_bytes = byte_size(op.type().element),
            .reads_a_temporary = op.opcode != Opcode::Parameter,
            .largest_read = op.type().size(),
            .newest_source = op.id,
            .sources_end = op.opcode == Opcode::Parameter ? INT_MAX : demand.last_reader,
            .other_reader = demand.other_reader,
            .addressing = Addressing::of_stored(op)};
  }

  void include(const Work& operand, bool is_full) {
    addressing.include(operand.addressing);
    cost = std::min(cost + operand.cost, kBudgetReadOnce + 1);
    chain = std::max(chain, operand.chain + 1);
    largest_read = std::max(largest_read, operand.largest_read);
    if (!is_full || operand.full_reads == 0) return;
    source = full_reads == 0 || source == operand.source ? operand.source : nullptr;
    element_bytes = source ? operand.element_bytes
                           : std::min(element_bytes + operand.element_bytes, kBudgetReadOnce);
    reads_a_temporary |= operand.reads_a_temporary;
    full_reads = std::min(full_reads + operand.full_reads, 2);
    newest_source = std::max(newest_source, operand.newest_source);
    sources_end = std::max(sources_end, operand.sources_end);
    other_reader = std::max(other_reader, operand.other_reader);
  }

  int cost = 0;                // With an operand counted for each path to it.
  int full_reads = 0;          // Of arrays about as large as the op's own.
  const Op* source = nullptr;  // If those are all of one array.
  int element_bytes = 0;       // Of all those arrays together.
  bool reads_a_temporary = false;
  int64_t largest_read = 0;
  // The ids of the last of those arrays, and of the last op that reads any, if all are temporaries
  // that are read in place.
  int newest_source = 0, sources_end = 0;
  int other_reader = 0;  // The last that reads any of them, other than its very last.
  int chain = 0;
  Addressing addressing;
};

// The cost with each element-wise op counted once.
int exact_cost(const Op& op, const std::vector<Work>& work, const std::vector<bool>& is_root) {
  int cost = 0;
  std::unordered_set<const Op*> seen{&op};
  for (std::vector<const Op*> open{&op}; !open.empty() && cost <= kBudgetReadOnce;) {
    const Op& next = *open.back();
    open.pop_back();
    bool is_whole = is_root[next.id] || !is_elementwise(next.opcode);
    cost += is_whole ? work[next.id].cost : own_cost(next);
    for (Value operand : next.operands) {
      if (!is_whole && seen.insert(operand.op).second) open.push_back(operand.op);
    }
  }
  return cost;
}

int usual_budget(const Op& op, const Demand& demand, const Work& work) {
  bool often = demand.is_repeated || demand.is_factor;
  if (demand.is_virtual) return INT_MAX;
  if (demand.readers <= 1 && !often) return kBudgetReadOnce;
  if (op.type().size() == 1) return kBudgetScalar;
  if (work.full_reads > 1) return 0;  // Recomputing would read more memory than it saves.
  return often ? kBudgetReadOften : kBudgetReadAgain;
}

// Whether a card's cost model would have each reader compute the op again, rather than read it.
bool is_faster_inlined(const Op& op, const Demand& demand, const Work& work,
                       const Options& options) {
  if (!options.loop_seconds || demand.is_repeated || demand.is_factor) return false;
  if (work.cost > kBudgetOfTheModel) return false;
  double size = op.type().size(), own = op.type().bytes(), sources = size * work.element_bytes;
  double launch = options.loop_seconds(0, 0);
  auto added = [&](double bytes, int cost) {
    return options.loop_seconds(bytes, size * cost) - launch;
  };
  double inlined = demand.readers * added(sources, work.cost);
  double stored = demand.readers * added(own, 0);
  if (!work.reads_a_temporary) return inlined < stored + launch + added(sources + own, work.cost);
  // It would join the kernel that makes its source, which need not then store what only it reads.
  if (work.sources_end <= op.id) inlined += added(sources, 0);
  return inlined < stored + added(own, work.cost);
}

// What is worth computing again because that saves much memory, or 0.
int budget_for_memory(const Op& op, const Demand& demand, const Work& work, bool is_kept_long) {
  int bytes = byte_size(op.type().element),
      source_bytes = work.source ? byte_size(work.source->type().element) : INT_MAX;
  if (!demand.is_repeated && demand.feeds_a_factor && source_bytes == 1) return kBudgetWidened;
  if (op.type().bytes() < kLargeBytes || demand.is_factor) return 0;
  if (work.largest_read * kFarLarger <= op.type().size()) return kBudgetAllPairs;
  bool saves = source_bytes < bytes || (source_bytes == bytes && is_kept_long);
  return saves && !demand.is_repeated ? kBudgetKeptLong : 0;
}

// For each op, how many products, transforms and loops come before it.
std::vector<int> count_heavy_ops(const Region& region) {
  std::vector<int> counts{0};
  for (const auto& op : region.ops) {
    Anchor anchor = traits(op->opcode).anchor;
    counts.push_back(counts.back() + (anchor == Anchor::Contraction ||
                                      anchor == Anchor::Attention || anchor == Anchor::Fourier ||
                                      op->opcode == Opcode::While));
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

Value storage_of(Value value) { return behind_reshapes(value); }

size_t overwritten_by(const Op& op) {
  return op.opcode == Opcode::While ? op.types.size() : targets_of(op);
}

Roots::Roots(const Region& region, const Options& options, const Values& stored)
    : is_root_(region.ops.size()) {
  std::vector<bool> is_read_through(region.ops.size());
  auto require = [&](Value value) { is_root_[storage_of(value).op->id] = true; };
  std::ranges::for_each(joined(region.results, stored), require);
  for (const auto& op : region.ops) {
    OpKind of = kind(op->opcode);
    if (of == OpKind::Anchor || is_step(op->opcode) ||
        (of == OpKind::Source && !is_generated(*op))) {
      is_root_[op->id] = true;
    }
    size_t in_memory = is_step(op->opcode) ? op->operands.size() : targets_of(*op);
    for (size_t i = 0; i < in_memory; ++i) require(op->operands[i]);
    if (op->opcode != Opcode::Dot) continue;
    std::ranges::for_each(narrowed_often(*op), require);
    for (Value operand : op->operands) {
      const Op& pad = *behind_views(operand).op;
      if (!options.pads_in_products || !slides(operand) || !pads_only_pixels(pad)) continue;
      is_read_through[pad.id] = true;
      if (Value image = behind_views(pad.operands[0]); !is_generated(*image.op)) require(image);
    }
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
        work[viewed.op->id] = Work::of_stored(*viewed.op, demands[viewed.op->id]);
      }
    }
    for (Value operand : op->operands)
      own.include(work[operand.op->id], operand.type().size() >= op->type().size());
    if (op->opcode == Opcode::ShortReduce) {
      own.cost *= static_cast<int>(op->operands[0].type().size() / op->type().size());
      own.full_reads *= 2;
      own.source = nullptr;
    }
    if (!is_elementwise(op->opcode) && op->opcode != Opcode::Reshape) own.sources_end = INT_MAX;
    if (!is_root_[op->id] && !is_transparent(*op) && !is_read_through[op->id]) {
      const Demand& demand = demands[op->id];
      auto are_far = [&](int first, int last) {
        return heavy_ops[last] - heavy_ops[first + 1] > 1;
      };
      int generous = budget_for_memory(*op, demand, own, are_far(op->id, demand.last_dependent));
      if (generous > 0) own.cost = exact_cost(*op, work, is_root_);
      // Several arrays that wait only for this had better be one, made as soon as it can be.
      bool frees = op->type().bytes() >= kLargeBytes && own.full_reads > 1 && !own.source &&
                   own.sources_end <= op->id && are_far(own.newest_source, op->id) &&
                   !are_far(own.newest_source, own.other_reader);
      bool is_cheap = own.cost <= std::max(generous, usual_budget(*op, demand, own)) ||
                      is_faster_inlined(*op, demand, own, options);
      is_root_[op->id] = (frees && !demand.is_virtual) || !is_cheap;
    }
    if (own.chain > kLongestChain && op->opcode != Opcode::Reshape) is_root_[op->id] = true;
    own.addressing = own.addressing.through(*op);
    if (is_root_[op->id]) own = Work::of_stored(*op, demands[op->id]);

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
