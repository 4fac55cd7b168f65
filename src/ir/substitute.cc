#include "ir/substitute.h"

#include <unordered_map>
#include <unordered_set>

#include "ir/effects.h"
#include "ir/rewrite.h"

namespace kermes::ir {
namespace {

struct Cycle : std::exception {};

class Substituter {
 public:
  Substituter(const Region& region, const std::vector<Substitution>& substitutions)
      : region_(region) {
    for (Value parameter : region.parameters) copies_[parameter] = b_.parameter(parameter.type());
    for (const Substitution& each : substitutions) {
      for (Value value : each.replaced) substitutes_[value.op] = &each;
    }
  }

  RegionPtr run() {
    for (const auto& op : region_.ops) {
      if (op->opcode != Opcode::Parameter) write(*op);
    }
    Values results;
    for (Value result : region_.results) results.push_back(copies_.at(result));
    return rewrite(*b_.finish(results));
  }

 private:
  bool is_written(const Op& op) const { return !op.types.empty() && copies_.contains(op.result()); }

  // Depth first, with a stack of its own, since a chain of ops may be very long.
  void write(const Op& wanted) {
    for (std::vector<const Op*> open{&wanted}; !open.empty();) {
      const Op& op = *open.back();
      size_t depth = open.size();
      if (auto found = substitutes_.find(&op); found != substitutes_.end()) {
        if (!is_written(op)) apply(*found->second, op.location);
      } else if (!is_written(op)) {
        for (Value operand : op.operands) {
          if (!is_written(*operand.op)) open.push_back(operand.op);
        }
        if (open.size() == depth) copy(op);
      }
      if (open.size() == depth) open.pop_back();
    }
  }

  void apply(const Substitution& substitution, const Location& location) {
    if (!begun_.insert(&substitution).second) throw Cycle();
    b_.location = location;
    Values values = substitution.write(b_, [&](Value old) {
      write(*old.op);
      b_.location = location;
      return copies_.at(old);
    });
    for (size_t i = 0; i < values.size(); ++i) copies_[substitution.replaced[i]] = values[i];
  }

  void copy(const Op& op) {
    if (has_effects(op)) {
      if (op.id < last_effect_) throw Cycle();
      last_effect_ = op.id;
    }
    Op fresh = op;
    for (Value& operand : fresh.operands) operand = copies_.at(operand);
    b_.location = op.location;
    for (Value result : keep(b_, std::move(fresh))) copies_[op.result(result.index)] = result;
  }

  const Region& region_;
  Builder b_;
  std::unordered_map<Value, Value> copies_;
  std::unordered_map<const Op*, const Substitution*> substitutes_;
  std::unordered_set<const Substitution*> begun_;
  int last_effect_ = -1;
};

}  // namespace

RegionPtr substitute(const Region& region, const std::vector<Substitution>& substitutions) {
  try {
    return Substituter(region, substitutions).run();
  } catch (const Cycle&) {
    return nullptr;
  }
}

RegionPtr with_bodies_rewritten(const Region& region,
                                const std::function<RegionPtr(const Region&)>& pass) {
  return rewrite(region, [&](Builder& b, Op op) {
    if (op.opcode == Opcode::While || op.opcode == Opcode::Case) {
      for (RegionPtr& inner : op.regions) inner = pass(*inner);
    }
    return keep(b, std::move(op));
  });
}

Value recompute(Builder& b, Value x, std::unordered_map<Value, Value>& known) {
  if (auto found = known.find(x); found != known.end()) return found->second;
  Op op = *x.op;
  for (Value& operand : op.operands) operand = recompute(b, operand, known);
  return known[x] = b.add(std::move(op)).result(x.index);
}

bool depends_on(Values values, const Op& op) {
  std::unordered_set<const Op*> seen;
  while (!values.empty()) {
    const Op* next = values.back().op;
    values.pop_back();
    if (next == &op) return true;
    if (next->id > op.id && seen.insert(next).second)
      values = joined(std::move(values), next->operands);
  }
  return false;
}

}  // namespace kermes::ir
