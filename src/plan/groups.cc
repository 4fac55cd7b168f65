#include "plan/groups.h"

#include <algorithm>
#include <climits>

#include "ir/uses.h"

namespace kermes::plan {

using namespace ir;

namespace {

constexpr int64_t kMaxCodeSize = 1000;  // Of a kernel: LLVM's time grows faster than that.
// The most passes over a row. Each recomputes what it needs of those before it.
constexpr int kMaxPasses = 6;
constexpr size_t kMaxArguments = 48;  // Each is a stream for the prefetchers, and a register.
constexpr int64_t kMinRowLength = 8;  // Shorter rows are better spread over lanes.
constexpr int64_t kMaxPreloadedBytes = 1024;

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
    if (op.opcode == Opcode::Update) {
      group.size = first->type().size();
      include(roots.cone({*first++}, 1));
    }
    include(roots.cone({first, last}, Cone::kAnywhere));
  }
  for (const auto& [id, member] : group.ops) group.code_size += code_size(*member);
  group.passes[&op] = group.anchor == Anchor::RowReduction;
  return group;
}

// Whether `candidate` can run in the loop nest of `owner`, which then has every element that the
// candidate needs of it at hand.
bool fits(const Group& candidate, const Group& owner) {
  if (!owner.anchor || owner.anchor == Anchor::Scatter || owner.anchor == Anchor::AttentionGradient)
    return false;
  if (!has_room(candidate, owner) || passes_within(candidate, owner) > kMaxPasses) return false;
  bool is_full = candidate.size == owner.size;
  if (candidate.anchor == Anchor::RowReduction) {
    bool has_those_rows =
        owner.anchor == Anchor::RowReduction && owner.row_length == candidate.row_length;
    if (!is_full || (owner.anchor != Anchor::Loop && !has_those_rows)) return false;
  } else if (candidate.anchor == Anchor::Update) {
    if (!is_full || (owner.anchor != Anchor::Loop && owner.anchor != Anchor::Update)) return false;
  } else if (candidate.anchor != Anchor::Loop ||
             !(is_full || candidate.size * owner.row_length == owner.size)) {
    return false;
  }
  return std::ranges::all_of(candidate.reads, [&](const Cone::Read& read) {
    return std::ranges::count(owner.roots, read.root.op) == 0 || read.repeat == 1 ||
           (is_full && owner.anchor == Anchor::RowReduction && read.repeat == owner.row_length);
  });
}

// For each op, the id of the last root that reads it.
std::vector<int> find_last_reads(const Region& region, const Roots& roots) {
  std::vector<int> last(region.ops.size());
  for (Value result : region.results) last[storage_of(result).op->id] = INT_MAX;
  for (int id = static_cast<int>(last.size()); id-- > 0;) {
    const Op& op = *region.ops[id];
    for (Value x : op.operands)
      last[x.op->id] = std::max(last[x.op->id], roots.contains(op) ? id : last[id]);
  }
  return last;
}

// A root joins the last group that it depends on, or a later one that reads the same array.
// Either way it only moves up the order, and never past what it needs, so no cycle can form.
class Grouper {
 public:
  Grouper(const Unbarred& program, const Options& options)
      : program_(program),
        region_(*program.region),
        roots_(region_, options, program.moved),
        uses_(count_uses(region_)),
        last_reads_(find_last_reads(region_, roots_)),
        home_(region_.ops.size(), -1) {}

  std::vector<Group> run() {
    for (const auto& op : region_.ops) {
      groups_before_.push_back(static_cast<int>(groups_.size()));
      if (roots_.contains(*op) && op->opcode != Opcode::Parameter && !is_preloaded(*op)) add(*op);
    }
    return std::move(groups_);
  }

 private:
  void add(const Op& op) {
    Group candidate = group_of_one(op, roots_);
    int owner = home_[op.id] = choose_owner(op, candidate);
    bool streams = candidate.anchor == Anchor::Loop || candidate.anchor == Anchor::RowReduction ||
                   candidate.anchor == Anchor::Update;
    for (const Cone::Read& read : candidate.reads) {
      if (streams && candidate.size > 1 && read.root.type().size() >= candidate.size)
        last_reader_[read.root] = owner;
    }
    if (owner == std::ssize(groups_)) return groups_.push_back(std::move(candidate));
    absorb(groups_[owner], std::move(candidate));
  }

  int choose_owner(const Op& op, const Group& candidate) const {
    int owner = static_cast<int>(groups_.size()), producer = -1;
    // What comes back from the host must neither join the kernel that sent it, nor come early.
    if (std::ranges::count(program_.moved, &op, &Value::op) > 0 &&
        !program_.offloaded.contains(op.result()))
      return owner;
    // Were it to move up past another reader of its target, that would need a copy.
    if (op.opcode == Opcode::Update &&
        (uses_[op.operands[0].op->id] > 1 || storage_of(op.operands[0]) != op.operands[0]))
      return owner;
    for (const Cone::Read& read : candidate.reads)
      producer = std::max(producer, home_[read.root.op->id]);
    int floor = std::max(groups_before_[program_.earliest[op.id]] - 1, 0);
    if (producer >= floor && fits(candidate, groups_[producer])) owner = producer;
    for (const Cone::Read& read : candidate.reads) {
      auto sibling = last_reader_.find(read.root);
      if (sibling == last_reader_.end() || sibling->second < std::max(producer + 1, floor) ||
          sibling->second >= owner)
        continue;
      if (fits(candidate, groups_[sibling->second]) && !takes_turns(op, groups_[sibling->second]))
        owner = sibling->second;
    }
    return owner;
  }

  // Whether a large temporary could have the memory of its sibling's, which are dead by then.
  bool takes_turns(const Op& op, const Group& sibling) const {
    return op.type().bytes() >= kLargeBytes && last_reads_[op.id] != INT_MAX &&
           targets_of(op) == 0 && std::ranges::all_of(sibling.roots, [&](const Op* root) {
             return last_reads_[root->id] < op.id;
           });
  }

  const Unbarred& program_;
  const Region& region_;
  Roots roots_;
  std::vector<int> uses_, last_reads_, home_, groups_before_;  // By op.
  std::vector<Group> groups_;
  std::unordered_map<Value, int> last_reader_;
};

}  // namespace

bool is_preloaded(const Op& op) {
  return op.opcode == Opcode::Literal ||
         (op.opcode == Opcode::Constant && op.type().bytes() <= kMaxPreloadedBytes);
}

bool has_room(const Group& candidate, const Group& owner) {
  return owner.code_size + candidate.code_size <= kMaxCodeSize &&
         owner.reads.size() + candidate.reads.size() <= kMaxArguments;
}

void absorb(Group& owner, Group candidate) {
  int passes = passes_within(candidate, owner);
  for (const Op* root : candidate.roots) owner.passes[root] = passes;
  if (candidate.anchor == Anchor::Update) owner.anchor = Anchor::Update;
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

std::vector<Group> make_groups(const Unbarred& program, const Options& options) {
  return Grouper(program, options).run();
}

}  // namespace kermes::plan
