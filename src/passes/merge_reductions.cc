#include "passes/merge_reductions.h"

#include <algorithm>
#include <unordered_set>

#include "ir/substitute.h"
#include "passes/unroll_short_sums.h"

namespace kermes::passes {

using namespace ir;

namespace {

constexpr size_t kMaxSums = 4;  // Each takes registers.
constexpr size_t kMaxSearch = 64;

// The ops of its own size that a sum's terms come from, element by element.
std::unordered_set<const Op*> sources_of(Value terms) {
  std::unordered_set<const Op*> found;
  for (Values open{terms}; !open.empty() && found.size() < kMaxSearch;) {
    Value x = open.back();
    open.pop_back();
    if (x.is(Opcode::Constant) || x.is(Opcode::Broadcast) || !found.insert(x.op).second) continue;
    if (is_elementwise(x.op->opcode) || x.is(Opcode::Reshape))
      open = joined(std::move(open), x.op->operands);
  }
  return found;
}

struct Siblings {
  bool may_take(const Op& op, const std::unordered_set<const Op*>& its_sources) const {
    const Op& first = *ops[0];
    return ops.size() < kMaxSums && op.operands[0].type() == first.operands[0].type() &&
           op.attribute == first.attribute &&
           std::ranges::any_of(
               its_sources, [&](const Op* x) { return sources.contains(x); }) &&
           std::ranges::none_of(ops, [&](const Op* x) { return depends_on(op.operands, *x); });
  }

  std::vector<const Op*> ops;
  std::unordered_set<const Op*> sources;
};

Substitution merged(const std::vector<const Op*>& ops) {
  Substitution substitution;
  for (const Op* op : ops) substitution.replaced.push_back(op->result());
  substitution.write = [ops](Builder& b, const Substitution::Copy& copy) {
    Values inputs, inits;
    for (const Op* op : ops) {
      inputs.push_back(copy(op->operands[0]));
      inits.push_back(copy(op->operands[1]));
    }
    return b.reduce(inputs, inits, ops[0]->get<ReducedDims>().dims,
                    sums_of(ops.size(), ElementType::F32));
  };
  return substitution;
}

}  // namespace

RegionPtr sums_of(size_t count, ElementType type) {
  Builder b;
  Values x = b.parameters(std::vector<Type>(2 * count, {type})), results;
  for (size_t i = 0; i < count; ++i) results.push_back(b.apply(Opcode::Add, {x[i], x[count + i]}));
  return b.finish(results);
}

bool is_column_sum(const Op& op) {
  return op.opcode == Opcode::Reduce && binary_opcode(*op.regions[0]) == Opcode::Add &&
         op.type().element == ElementType::F32 && !is_short_sum(op) &&
         op.get<ReducedDims>().dims.front() + std::ssize(op.get<ReducedDims>().dims) <
             op.operands[0].rank();
}

RegionPtr merge_reductions(const Region& region) {
  RegionPtr outer = with_bodies_rewritten(region, merge_reductions);
  std::vector<Siblings> all;
  int64_t first_open = 0;
  for (const auto& op : outer->ops) {
    // Later terms move up to the first sum, and should not bring heavy work with them.
    if (op->opcode == Opcode::Dot || kind(op->opcode) == OpKind::Control)
      first_open = std::ssize(all);
    if (!is_column_sum(*op)) continue;
    std::unordered_set<const Op*> sources = sources_of(op->operands[0]);
    auto home = std::find_if(all.begin() + first_open, all.end(),
                             [&](const Siblings& x) { return x.may_take(*op, sources); });
    Siblings& siblings = home == all.end() ? all.emplace_back() : *home;
    siblings.ops.push_back(op.get());
    siblings.sources.merge(sources);
  }
  std::vector<Substitution> substitutions;
  for (const Siblings& siblings : all) {
    if (siblings.ops.size() > 1) substitutions.push_back(merged(siblings.ops));
  }
  RegionPtr result = substitutions.empty() ? nullptr : substitute(*outer, substitutions);
  return result ? result : outer;
}

}  // namespace kermes::passes
