#include "plan/tasks.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "ir/builder.h"
#include "plan/resident.h"
#include "plan/roots.h"

namespace kermes::plan {

using namespace ir;

namespace {

constexpr int64_t kMaxCodeSize = 1000;  // Of a kernel: LLVM's time grows faster than that.
// The most passes over a row. Each recomputes what it needs of those before it.
constexpr int kMaxPasses = 6;
constexpr size_t kMaxArguments = 48;  // Each is a stream for the prefetchers, and a register.
constexpr int64_t kMinRowLength = 8;  // Shorter rows are better spread over lanes.
constexpr int64_t kMaxBundledSize = 1 << 19;  // About what a card gets through in a launch's time.
constexpr int64_t kMaxPreloadedBytes = 1024;

// Roots that will be one task.
struct Group {
  std::optional<Anchor> anchor;  // None for control flow.
  int64_t size = 0;              // Of its results; for RowReduction, of all its rows together.
  int64_t row_length = 0;
  std::vector<const Op*> roots;
  std::map<int, const Op*> ops;   // By id: the roots, and all that is inlined in them.
  std::vector<Cone::Read> reads;  // Of other groups' roots.
  int64_t code_size = 0;
  std::unordered_map<const Op*, int> passes;  // The passes over a row that each root needs.
};

// Roughly the instructions that an op takes, if a simple one takes 1.
int64_t code_size(const Op& op) {
  constexpr int64_t kPolynomial = 20;  // With the reduction of its argument.
  if (kind(op.opcode) != OpKind::Function) return 1;
  if (op.opcode == Opcode::Sqrt || op.opcode == Opcode::Rsqrt) return 1;
  bool is_long = op.opcode == Opcode::Pow || op.opcode == Opcode::Atan2 || op.opcode == Opcode::Tan;
  return is_long ? 3 * kPolynomial : kPolynomial;
}

// How many passes over a row it would take to compute `candidate` as a part of `owner`.
int passes_within(const Group& candidate, const Group& owner) {
  int before = 0;
  for (const Cone::Read& read : candidate.reads) {
    if (auto at = owner.passes.find(read.root.op); at != owner.passes.end())
      before = std::max(before, at->second);
  }
  return before + (candidate.anchor == Anchor::RowReduction);
}

// Whether a Reduce sums runs of elements that are likely to be neighbours in memory.
bool reduces_rows(const Op& reduce, const Cone& inputs) {
  const Type& from = reduce.operands[0].type();
  int64_t length = from.size() / reduce.type().size(), trailing = 1;
  for (int64_t dim = from.rank() - 1; dim >= 0; --dim) {
    if (from.dims[dim] > 1 && !contains(reduce.get<ReducedDims>().dims, dim)) break;
    trailing *= from.dims[dim];
  }
  bool is_strided = std::ranges::any_of(inputs.inlined, [](const Op* op) {
    return op->opcode == Opcode::Windows ||
           (op->opcode == Opcode::Transpose &&
            op->get<Permutation>().order.back() != op->type().rank() - 1);
  });
  return trailing == length && length >= kMinRowLength && !is_strided;
}

void add_reads(std::vector<Cone::Read>& reads, const Cone::Read& read) {
  auto at = std::ranges::find(reads, read.root, &Cone::Read::root);
  if (at == reads.end()) return reads.push_back(read);
  if (at->repeat != read.repeat) at->repeat = Cone::kAnywhere;
}

Group group_of_one(const Op& op, const Roots& roots) {
  Group group{
      .size = op.types.empty() ? 0 : op.type().size(), .roots = {&op}, .ops = {{op.id, &op}}};
  auto include = [&](const Cone& cone) {
    for (const Op* inlined : cone.inlined) group.ops.emplace(inlined->id, inlined);
    for (const Cone::Read& read : cone.reads) add_reads(group.reads, read);
  };
  auto first = op.operands.begin(), last = op.operands.end();
  if (is_step(op.opcode)) {
    for (Value operand : op.operands) group.reads.push_back({storage_of(operand)});
  } else if (kind(op.opcode) != OpKind::Anchor) {
    group.anchor = Anchor::Loop;
    include(roots.cone_of(op));
  } else if (op.opcode == Opcode::Reduce) {
    Cone inputs = roots.cone({first, first + op.types.size()}, 1);
    group.anchor = reduces_rows(op, inputs) ? Anchor::RowReduction : Anchor::Reduction;
    if (group.anchor == Anchor::RowReduction) {
      group.size = op.operands[0].type().size();
      group.row_length = group.size / op.type().size();
      include(inputs);
      first += op.types.size();
    }
    include(roots.cone({first, last}, Cone::kAnywhere));
  } else {
    group.anchor = traits(op.opcode).anchor;
    if (op.opcode == Opcode::Attention) group.row_length = group.size / op.types[1].size();
    for (size_t i = 0; i < targets_of(op); ++i) group.reads.push_back({storage_of(*first++)});
    include(roots.cone({first, last}, Cone::kAnywhere));
  }
  for (const auto& [id, member] : group.ops) group.code_size += code_size(*member);
  group.passes[&op] = group.anchor == Anchor::RowReduction;
  return group;
}

bool has_room(const Group& candidate, const Group& owner) {
  return owner.code_size + candidate.code_size <= kMaxCodeSize &&
         owner.reads.size() + candidate.reads.size() <= kMaxArguments;
}

// Whether `candidate` can run in the loop nest of `owner`, which then has every element that the
// candidate needs of it at hand.
bool fits(const Group& candidate, const Group& owner) {
  if (!owner.anchor || owner.anchor == Anchor::Update || owner.anchor == Anchor::Scatter ||
      owner.anchor == Anchor::AttentionGradient) {
    return false;
  }
  if (!has_room(candidate, owner) || passes_within(candidate, owner) > kMaxPasses) return false;
  bool is_full = candidate.size == owner.size;
  if (candidate.anchor == Anchor::RowReduction) {
    bool has_those_rows =
        owner.anchor == Anchor::RowReduction && owner.row_length == candidate.row_length;
    if (!is_full || (owner.anchor != Anchor::Loop && !has_those_rows)) return false;
  } else if (candidate.anchor != Anchor::Loop ||
             !(is_full || candidate.size * owner.row_length == owner.size)) {
    return false;
  }
  return std::ranges::all_of(candidate.reads, [&](const Cone::Read& read) {
    return std::ranges::count(owner.roots, read.root.op) == 0 || read.repeat == 1 ||
           (is_full && owner.anchor == Anchor::RowReduction && read.repeat == owner.row_length);
  });
}

void absorb(Group& owner, Group candidate) {
  int passes = passes_within(candidate, owner);
  for (const Op* root : candidate.roots) owner.passes[root] = passes;
  if (candidate.anchor == Anchor::RowReduction) {
    owner.anchor = Anchor::RowReduction;
    owner.row_length = candidate.row_length;
  }
  for (const Cone::Read& read : candidate.reads) {
    if (std::ranges::count(owner.roots, read.root.op) == 0) add_reads(owner.reads, read);
  }
  owner.roots.insert(owner.roots.end(), candidate.roots.begin(), candidate.roots.end());
  for (const auto& [id, op] : candidate.ops) {
    if (owner.ops.emplace(id, op).second) owner.code_size += code_size(*op);
  }
}

// A root joins the last group that it depends on, or a later one that reads the same array.
// Either way it only moves up the order, and never past what it needs, so no cycle can form.
std::vector<Group> make_groups(const Region& region, const std::vector<int>& earliest) {
  std::vector<int> groups_before;  // Each op.
  Roots roots(region);
  std::vector<Group> groups;
  std::vector<int> home(region.ops.size(), -1);
  std::unordered_map<Value, int> last_reader;
  for (const auto& op : region.ops) {
    groups_before.push_back(static_cast<int>(groups.size()));
    if (!roots.contains(*op) || op->opcode == Opcode::Parameter || is_preloaded(*op)) continue;
    Group candidate = group_of_one(*op, roots);
    int producer = -1;
    for (const Cone::Read& read : candidate.reads)
      producer = std::max(producer, home[read.root.op->id]);
    int floor = std::max(groups_before[earliest[op->id]] - 1, 0);
    int owner =
        producer >= floor && fits(candidate, groups[producer]) ? producer : std::ssize(groups);
    for (const Cone::Read& read : candidate.reads) {
      auto sibling = last_reader.find(read.root);
      if (sibling == last_reader.end() || sibling->second < std::max(producer + 1, floor)) continue;
      if (sibling->second < owner && fits(candidate, groups[sibling->second]))
        owner = sibling->second;
    }
    home[op->id] = owner;
    bool streams = candidate.anchor == Anchor::Loop || candidate.anchor == Anchor::RowReduction;
    for (const Cone::Read& read : candidate.reads) {
      if (streams && candidate.size > 1 && read.root.type().size() >= candidate.size)
        last_reader[read.root] = owner;
    }
    if (owner == std::ssize(groups)) {
      groups.push_back(std::move(candidate));
    } else {
      absorb(groups[owner], std::move(candidate));
    }
  }
  return groups;
}

bool may_bundle(const Group& candidate, const Group& owner) {
  auto is_small = [](const Group& group) {
    return group.anchor == Anchor::Bundle ||
           (group.anchor == Anchor::Loop && group.size <= kMaxBundledSize);
  };
  auto is_owners = [&](const Cone::Read& read) {
    return std::ranges::count(owner.roots, read.root.op) > 0;
  };
  return is_small(candidate) && is_small(owner) && has_room(candidate, owner) &&
         std::ranges::none_of(candidate.reads, is_owners);
}

// Only neighbours: a loop that moved up might overwrite a donated array that others still read.
std::vector<Group> bundled(std::vector<Group> groups) {
  std::vector<Group> fewer;
  for (Group& group : groups) {
    if (!fewer.empty() && may_bundle(group, fewer.back())) {
      fewer.back().anchor = Anchor::Bundle;
      absorb(fewer.back(), std::move(group));
    } else {
      fewer.push_back(std::move(group));
    }
  }
  return fewer;
}

// Copies the group's ops into a region of their own.
Task fusion_task(const Group& group, const std::unordered_set<Value>& in_memory) {
  const Op& first = *group.roots[0];
  size_t targets = targets_of(first);
  Task task{.fusion = {.anchor = *group.anchor,
                       .row_length = group.anchor == Anchor::RowReduction ? group.row_length : 0,
                       .location = first.location}};
  Builder b;
  Values parameters;
  std::unordered_map<Value, Value> copies;
  // Targets have parameters of their own, so that the array may also be read as it was.
  for (size_t i = 0; i < targets; ++i) {
    task.inputs.push_back(storage_of(first.operands[i]));
    parameters.push_back(b.parameter(first.types[i]));
    task.overwritable.push_back(false);
  }
  for (const auto& [id, op] : group.ops) {
    Op copy = *op;
    for (size_t i = 0; i < copy.operands.size(); ++i) {
      Value& operand = copy.operands[i];
      if (op == &first && i < targets) {
        operand = parameters[i];
        continue;
      }
      auto [at, is_input] = copies.try_emplace(operand);
      if (is_input) {
        at->second = b.parameter(operand.type());
        task.inputs.push_back(operand);
        task.overwritable.push_back(
            group.anchor != Anchor::RowReduction &&
            std::ranges::find(group.reads, operand, &Cone::Read::root)->repeat == 1);
      }
      operand = at->second;
    }
    for (Value result : b.add(std::move(copy)).results()) copies[op->result(result.index)] = result;
  }
  Values results;
  for (const Op* root : group.roots) {
    for (Value value : root->results()) {
      if (targets == 0 && !in_memory.contains(value)) continue;
      task.outputs.push_back(value);
      results.push_back(copies.at(value));
    }
  }
  task.fusion.body = b.finish(results);
  task.fusion.reused.resize(results.size());
  for (size_t i = 0; i < targets; ++i) task.fusion.reused[i] = i;
  return task;
}

Task control_task(const Op& op) {
  Task task{.control = &op, .outputs = op.results()};
  for (Value operand : op.operands) task.inputs.push_back(storage_of(operand));
  if (op.opcode != Opcode::Resident) return task;
  task.control = nullptr;
  task.overwritable.resize(task.inputs.size());
  Builder b;
  task.fusion = {.anchor = Anchor::Resident,
                 .body = b.finish(b.resident(b.parameters(types_of(op.operands)), op.regions[0])),
                 .reused = std::vector<std::optional<int>>(op.types.size()),
                 .location = op.location};
  ResidentPlan resident(op);
  for (BufferId id : resident.spilled) {
    Type& type = task.workspaces.emplace_back(resident.plan.buffers[id].flat_type());
    type.dims.push_back(resident.count);
  }
  return task;
}

}  // namespace

bool is_preloaded(const Op& op) {
  return op.opcode == Opcode::Literal ||
         (op.opcode == Opcode::Constant && op.type().bytes() <= kMaxPreloadedBytes);
}

std::vector<Task> make_tasks(const Unbarred& program, Options options) {
  const Region& region = *program.region;
  std::vector<Group> groups = make_groups(region, program.earliest);
  if (options.bundle_small_loops) groups = bundled(std::move(groups));
  std::unordered_set<Value> in_memory;
  for (Value result : region.results) in_memory.insert(storage_of(result));
  for (const Group& group : groups) {
    for (const Cone::Read& read : group.reads) in_memory.insert(read.root);
  }
  std::vector<Task> tasks;
  for (const Group& group : groups) {
    tasks.push_back(group.anchor ? fusion_task(group, in_memory) : control_task(*group.roots[0]));
  }
  return tasks;
}

}  // namespace kermes::plan
