#include "partition/choice.h"

#include <algorithm>
#include <utility>

#include "partition/sharding_rule.h"

namespace kermes::partition {

using namespace ir;

namespace {

// The costs of waiting for the other devices, and of leaving an array in a sharding that nothing
// has asked for. Both are in bytes that could be moved in the same time.
constexpr int64_t kRoundCost = 1 << 10;
constexpr int64_t kDetourCost = 16 << 10;

int64_t local_bytes(const Type& type, const Sharding& sharding) {
  return Type{type.element, local_dims(type.dims, sharding)}.bytes();
}

// About what a device receives. Cutting further is free.
int64_t cost_of_moving(const Type& type, const Sharding& from, const Sharding& to) {
  int64_t cost = 0;
  if (std::ranges::any_of(from.unreduced, [&](Axis a) { return !contains(to.unreduced, a); })) {
    cost += kRoundCost + local_bytes(type, from) + local_bytes(type, to);
  }
  if (!std::ranges::equal(to.dims, from.dims, covers)) {
    cost += kRoundCost + local_bytes(type, to);
  }
  return cost;
}

class Chooser {
 public:
  Chooser(const Op& op, const std::vector<Sharding>& shardings)
      : rule_(rule_for(op)),
        types_(joined(types_of(op.operands), op.types)),
        layouts_(shardings),
        operands_(op.operands.size()) {
    find_linear_operands();
  }

  // Each array in turn has its way, and the others have theirs where they do not clash with it.
  Choice best() const {
    const Dims order = rule_.by_weight(types_);
    Choice best;
    int64_t least = INT64_MAX;
    auto consider = [&](const Cuts& cuts, int64_t cost) {
      Choice choice = choice_for(cuts);
      cost += cost_of(choice);
      if (cost < least) best = std::move(choice);
      least = std::min(least, cost);
    };
    for (int64_t leader : order) {
      Cuts cuts(rule_.factors.size());
      for (int64_t array : joined({leader}, order)) follow(array, cuts);
      consider(cuts, 0);
      if (least == 0) break;
      if (rehome_axes(cuts)) consider(cuts, kDetourCost);
    }
    return best;
  }

 private:
  // The result stays unreduced along the axes where that is both wanted and free.
  void find_linear_operands() {
    for (const Dims& operands : rule_.linear) {
      for (Axis axis : layouts_.back().unreduced) {
        auto has_it = [&](int64_t i) { return contains(layouts_[i].unreduced, axis); };
        if (std::ranges::any_of(operands, has_it)) carried_.push_back(axis);
      }
      if (carried_.empty()) continue;
      linear_ = operands;
      return;
    }
  }

  bool try_to_cut(size_t factor, const Axes& wanted, Cuts& cuts) const {
    auto [size, kind, is_indexed] = rule_.factors[factor];
    if (wanted.empty() || kind == Factor::Kind::Whole || size % span(wanted) != 0) return false;
    Axes more = extended(cuts[factor], wanted, axes_of({cuts, carried_}));
    if (is_indexed) more.erase(std::ranges::find_if(more, is_gap), more.end());
    return std::exchange(cuts[factor], more) != more;
  }

  void follow(size_t array, Cuts& cuts) const {
    Cuts own(cuts.size());
    for (size_t dim = 0; dim < layouts_[array].dims.size(); ++dim) {
      rule_.project(layouts_[array].dims[dim], rule_.arrays[array][dim], own);
    }
    for (size_t factor = 0; factor < cuts.size(); ++factor) try_to_cut(factor, own[factor], cuts);
  }

  // An axis that cannot stay on its dimension need not be gathered if another can take it.
  bool rehome_axes(Cuts& cuts) const {
    bool has_any = false;
    for (size_t operand = 0; operand < operands_; ++operand) {
      for (Axis axis : axes_of({.dims = layouts_[operand].dims})) {
        for (size_t factor = 0; factor < cuts.size(); ++factor) {
          has_any |= rule_.factors[factor].kind == Factor::Kind::Parallel &&
                     !contains(cuts[factor], axis) &&
                     try_to_cut(factor, joined(cuts[factor], {axis}), cuts);
        }
      }
    }
    return has_any;
  }

  Choice choice_for(const Cuts& cuts) const {
    Axes reduced;
    for (size_t factor = 0; factor < cuts.size(); ++factor) {
      if (rule_.factors[factor].kind == Factor::Kind::Reduced) {
        reduced = joined(reduced, cuts[factor]);
      }
    }
    std::erase_if(reduced, is_gap);
    Choice choice{.combined = rule_.is_sum ? Axes{} : reduced};
    for (int64_t i = 0; i < std::ssize(types_); ++i) {
      Sharding& sharding = choice.arrays.emplace_back();
      for (const Dims& dim : rule_.arrays[i]) sharding.dims.push_back(rule_.axes_of(dim, cuts));
      bool is_result = i >= static_cast<int64_t>(operands_);
      if (is_result || contains(linear_, i)) sharding.unreduced = carried_;
      if (rule_.is_sum && (is_result || contains(rule_.addends, i))) {
        sharding.unreduced = joined(sharding.unreduced, reduced);
      }
    }
    return choice;
  }

  int64_t cost_of(const Choice& choice) const {
    int64_t cost = 0;
    for (size_t i = 0; i < operands_; ++i) {
      cost += cost_of_moving(types_[i], layouts_[i], choice.arrays[i]);
    }
    for (size_t i = operands_; i < types_.size(); ++i) {
      Sharding made = choice.arrays[i], wished = layouts_[i];
      made.unreduced = joined(made.unreduced, choice.combined);
      for (int64_t dim : layouts_[i].open) refine(wished, dim, made.dims[dim]);
      cost += cost_of_moving(types_[i], made, wished);
      if (made.unreduced.empty()) {  // What is only sliced away was made in vain.
        cost += std::max<int64_t>(local_bytes(types_[i], made) - local_bytes(types_[i], wished), 0);
      }
    }
    return cost;
  }

  const ShardingRule rule_;
  const std::vector<Type> types_;
  const std::vector<Sharding>& layouts_;
  const size_t operands_;
  Dims linear_;
  Axes carried_;
};

}  // namespace

Choice choose(const Op& op, const std::vector<Sharding>& shardings) {
  if (std::ranges::any_of(shardings, [](const Sharding& s) { return !axes_of(s).empty(); })) {
    return Chooser(op, shardings).best();
  }
  return {shardings};
}

}  // namespace kermes::partition
