// Each op links the shardings of its arrays through its rule. A link passes axes from any of them
// to the others, and runs again whenever one has changed. Axes are only ever added, so this ends.
#include "partition/propagate.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/collectives.h"
#include "partition/halo.h"

namespace kermes::partition {

using namespace ir;

namespace {

// An axis goes to whichever link claims it first. Those that cost nothing to obey come first, and
// a bias or a scale has the last word on the array that it is broadcast to.
enum class Turn { Free, Ordinary, Last };

struct Link {
  Turn turn = Turn::Free;
  ShardingRule rule;
  std::vector<Sharding*> shardings;
  Dims order;  // Of the arrays: whose sharding counts most.
  std::optional<size_t> only_to;
  Axes reserved;  // Never passed on.
  Cuts pinned;
};

bool is_undecided(const Sharding& sharding) {
  return sharding.open.size() == sharding.dims.size() && axes_of(sharding).empty();
}

class Propagation {
 public:
  explicit Propagation(const Program& program) {
    const Region& main = *program.main;
    for (size_t i = 0; i < main.parameters.size(); ++i) {
      preferred_.of_values[main.parameters[i]] = add(program.parameter_shardings[i]);
    }
    visit(main);
    for (size_t i = 0; i < main.results.size(); ++i) {
      Sharding* result = add(program.result_shardings[i]);
      preferred_.of_results.push_back(result);
      constrain(main.results[i], result);
    }
    for (const auto& [id, members] : groups_) {
      for (Value device : members) {
        if (device.dims() == members[0].dims()) tie(device, of(members[0]));
      }
    }
  }

  PreferredShardings run() && {
    // Every link is newer than those of its operands.
    for (auto link = links_.rbegin(); link != links_.rend(); ++link) defer_reduction(*link);
    std::unordered_map<const Sharding*, std::vector<size_t>> users;
    std::set<std::pair<Turn, size_t>> pending;
    for (size_t i = 0; i < links_.size(); ++i) {
      for (const Sharding* sharding : links_[i].shardings) users[sharding].push_back(i);
      pending.emplace(links_[i].turn, i);
    }
    while (!pending.empty()) {
      size_t next = pending.extract(pending.begin()).value().second;
      for (const Sharding* changed : apply(links_[next])) {
        for (size_t i : users[changed]) pending.emplace(links_[i].turn, i);
      }
    }
    return std::move(preferred_);
  }

 private:
  Sharding* add(Sharding sharding) {
    return &preferred_.shardings.emplace_back(std::move(sharding));
  }

  Sharding* of(Value value) {
    Sharding*& sharding = preferred_.of_values[value];
    if (sharding) return sharding;
    sharding = add(replicated(value.rank()));
    // A constant that many share is not to pass the sharding of one to another.
    bool is_uniform = is_made_on_demand(*value.op) &&
                      (value.op->operands.empty() || value.operand(0).type().size() == 1);
    if (!is_uniform) sharding->open = sequence(0, value.rank());
    return sharding;
  }

  void tie(Value value, Sharding* other) {
    links_.push_back(
        {.rule = alike(value.dims(), 2), .shardings = {of(value), other}, .order{1, 0}});
  }

  // Into or out of a region. Terms that are to be summed later stay apart on the way.
  void pass(Value value, Sharding* other) {
    if (is_undecided(*other)) other->unreduced = of(value)->unreduced;
    tie(value, other);
  }

  // If the value's own sharding is undecided, its op makes it as `wanted`, which saves resharding.
  void constrain(Value value, Sharding* wanted) {
    Sharding* own = of(value);
    bool is_made =
        !value.is(Opcode::Parameter) && !value.is(Opcode::Shard) && !value.is(Opcode::ShardGroup);
    if (is_made && is_undecided(*own) && wanted->open.empty() && wanted->order.empty())
      *own = *wanted;
    tie(value, wanted);
  }

  void share(Value value, Value other) { preferred_.of_values.try_emplace(value, of(other)); }

  void visit(const Region& region) {
    for (const auto& op : region.ops) {
      for (Value result : op->results()) of(result);
      switch (op->opcode) {
        case Opcode::While:
          loop(*op);
          break;
        case Opcode::Case:
          branches(*op);
          break;
        case Opcode::Barrier:
          for (Value result : op->results()) pass(op->operands[result.index], of(result));
          break;
        case Opcode::Shard:
          constrain(op->operands[0], &(*of(op->result()) = sharding_of(*op)));
          break;
        case Opcode::ShardGroup:
          groups_[op->get<ShardGroupId>().id].push_back(op->operands[0]);
          break;
        case Opcode::Local:
          edge(op->operands[0], op->result(), sharding_of(*op));
          break;
        case Opcode::Global:
          edge(op->result(), op->operands[0], sharding_of(*op));
          break;
        default:
          if (!op->operands.empty()) link(*op);
      }
    }
  }

  void link(const Op& op) {
    Values arrays = joined(op.operands, op.results());
    Link link{.rule = rule_for(op)};
    for (Value value : arrays) link.shardings.push_back(of(value));
    link.order = link.rule.by_weight(types_of(arrays));
    if (is_made_on_demand(op)) {
      links_.emplace_back(link).only_to = 0;
      link.turn = Turn::Last;
    } else if (!is_elementwise(op.opcode) && kind(op.opcode) != OpKind::View) {
      link.turn = Turn::Ordinary;
    }
    links_.push_back(std::move(link));
    if (auto spanned = spanned_by(op)) {
      links_.push_back(
          {Turn::Free, spanned->second, {of(spanned->first), of(op.result())}, {0, 1}});
    }
  }

  void edge(Value global, Value local, const Sharding& manual) {
    Link link{.rule = alike(local.dims(), 2),
              .shardings = {of(global), of(local)},
              .order = {0, 1},
              .reserved = joined(axes_of(manual), manual.replicated),
              .pinned = Cuts(local.rank())};
    for (int64_t dim = 0; dim < local.rank(); ++dim) {
      link.rule.arrays[0][dim] = {local.rank() + dim, dim};
      link.rule.factors.push_back({extent(manual.dims[dim])});
      link.pinned.push_back(manual.dims[dim]);
    }
    if (is_undecided(*of(global))) of(global)->unreduced = manual.unreduced;
    links_.push_back(std::move(link));
  }

  void loop(const Op& op) {
    const Region &condition = *op.regions[0], &body = *op.regions[1];
    for (size_t i = 0; i < op.operands.size(); ++i) {
      if (i < op.types.size()) share(body.parameters[i], op.result(i));
      share(condition.parameters[i], body.parameters[i]);
      pass(op.operands[i], of(body.parameters[i]));
    }
    visit(condition);
    visit(body);
    for (size_t i = 0; i < op.types.size(); ++i) pass(body.results[i], of(body.parameters[i]));
  }

  void branches(const Op& op) {
    for (const RegionPtr& branch : op.regions) {
      for (size_t i = 1; i < op.operands.size(); ++i) {
        share(branch->parameters[i - 1], op.regions[0]->parameters[i - 1]);
        pass(op.operands[i], of(branch->parameters[i - 1]));
      }
      visit(*branch);
      for (Value result : op.results()) pass(branch->results[result.index], of(result));
    }
  }

  // A sum that is wanted unreduced is left so from where its terms are made.
  static void defer_reduction(const Link& link) {
    const Axes& unreduced = link.shardings.back()->unreduced;
    if (unreduced.empty() || link.rule.linear.size() != 1) return;
    for (int64_t operand : link.rule.linear[0]) {
      Sharding& sharding = *link.shardings[operand];
      if (is_undecided(sharding) && !sharding.dims.empty()) sharding.unreduced = unreduced;
    }
  }

  // Returns the shardings that it has changed.
  static std::vector<const Sharding*> apply(const Link& link) {
    const ShardingRule& rule = link.rule;
    Cuts cuts = link.pinned;
    cuts.resize(rule.factors.size());
    std::vector<size_t> seniority(cuts.size());  // Of the array that first cut each factor.
    for (size_t place = 0; place < link.order.size(); ++place) {
      const Sharding& sharding = *link.shardings[link.order[place]];
      Cuts own(cuts.size());
      for (size_t dim = 0; dim < sharding.dims.size(); ++dim) {
        rule.project(sharding.dims[dim], rule.arrays[link.order[place]][dim], own);
      }
      for (size_t factor = 0; factor < cuts.size(); ++factor) {
        std::erase_if(own[factor], [&](Axis axis) { return !is_independent(axis, link.reserved); });
        own[factor] = with_gaps_merged(own[factor]);
        if (own[factor].empty() || !covers(own[factor], cuts[factor])) continue;
        if (cuts[factor].empty()) seniority[factor] = place;
        cuts[factor] = own[factor];
      }
    }

    std::vector<const Sharding*> changed;
    for (size_t i = 0; i < link.shardings.size(); ++i) {
      if (link.only_to.value_or(i) != i) continue;
      const std::vector<Dims>& array = rule.arrays[i];
      Dims dims = sequence(0, std::ssize(array));
      std::ranges::stable_sort(
          dims, {}, [&](int64_t dim) { return array[dim].empty() ? 0 : seniority[array[dim][0]]; });
      for (int64_t dim : dims) {
        if (refine(*link.shardings[i], dim, rule.axes_of(array[dim], cuts))) {
          changed.push_back(link.shardings[i]);
        }
      }
    }
    return changed;
  }

  PreferredShardings preferred_;
  std::vector<Link> links_;
  std::map<int64_t, Values> groups_;
};

}  // namespace

PreferredShardings propagate(const Program& program) { return Propagation(program).run(); }

bool is_made_on_demand(const Op& op) {
  if (op.opcode == Opcode::Broadcast) return op.operands[0].type().size() < op.type().size();
  return kind(op.opcode) == OpKind::Source && op.opcode != Opcode::Parameter;
}

}  // namespace kermes::partition
