#include "passes/attention/family.h"

#include <algorithm>

namespace kermes::passes {

using namespace ir;

namespace {

// Only a dot whose result comes to a maximum, element by element, can begin a softmax.
std::vector<bool> feeds_a_maximum(const Region& region, const Graph& graph) {
  std::vector<bool> feeds(region.ops.size());
  for (size_t id = feeds.size(); id-- > 0;) {
    feeds[id] = std::ranges::any_of(graph.users[id], [&](const Op* user) {
      return is_followed(*user) ? bool(feeds[user->id])
                                : user->opcode == Opcode::Reduce &&
                                      binary_opcode(*user->regions[0]) == Opcode::Max;
    });
  }
  return feeds;
}

class Finder {
 public:
  explicit Finder(const Graph& graph) : graph_(graph) {}

  std::optional<Family> find(const Op& scores) {
    if (!follow(scores)) return std::nullopt;
    for (const auto& [id, end] : ends_) {
      auto forward = end->opcode == Opcode::Dot ? match_attention(graph_, *end) : std::nullopt;
      if (forward && forward->product.scores.value == scores.result()) add(*forward);
    }
    // A sum may bring in another product, whose readers then belong to the family too.
    for (auto end = ends_.begin(); end != ends_.end();) {
      if (!matched_.insert(end->second).second) {
        ++end;
      } else if (add_sum(*end->second)) {
        end = ends_.begin();
      } else {
        return std::nullopt;
      }
    }
    // Others, such as a classifier's loss, are better stored.
    auto is_gradient = [](const Family::Sum& sum) { return sum.pattern.products.size() > 1; };
    if (family_.forward.empty() && std::ranges::none_of(family_.sums, is_gradient))
      return std::nullopt;
    return family_;
  }

  std::unordered_set<const Op*> members;  // The products, and what follows from them.

 private:
  bool follow(const Op& product) {
    for (std::vector<const Op*> open{&product}; !open.empty();) {
      const Op* op = open.back();
      open.pop_back();
      if (!members.insert(op).second) continue;
      if (graph_.is_result[op->id] || std::ssize(members) > Tracer::kMaxSteps) return false;
      for (const Op* user : graph_.users[op->id]) {
        if (is_followed(*user)) {
          open.push_back(user);
        } else if (user->opcode == Opcode::Dot || user->opcode == Opcode::Reduce) {
          ends_[user->id] = user;
        } else {
          return false;
        }
      }
    }
    return true;
  }

  void add(const AttentionPattern& p) {
    matched_.insert(&p.result.op());
    if (family_.forward.empty() && p.has_own_statistics()) {
      matched_.insert({&p.row_max.op(), &p.total.op()});
    }
    family_.forward.push_back(p);
  }

  bool add_sum(const Op& op) {
    int side = members.contains(op.operands[0].op) ? 0 : 1;
    if (side == 0 && members.contains(op.operands[1].op)) return false;
    const AttentionPattern* forward = family_.forward.empty() ? nullptr : family_.forward.data();
    std::optional<GradientPattern> found = match_gradient(op, side, {.forward = forward});
    if (!found) return false;
    family_.sums.push_back({&op, side, *found});
    return std::ranges::all_of(found->products,
                               [&](const ScoreProduct& p) { return follow(p.scores.op()); });
  }

  const Graph& graph_;
  Family family_;
  std::map<int, const Op*> ends_;  // By id.
  std::unordered_set<const Op*> matched_;
};

}  // namespace

std::vector<Family> find_families(const Region& region, const Graph& graph) {
  std::vector<bool> is_candidate = feeds_a_maximum(region, graph);
  std::vector<Family> families;
  std::unordered_set<const Op*> taken;
  for (const auto& op : region.ops) {
    if (op->opcode != Opcode::Dot || !is_candidate[op->id] || taken.contains(op.get())) continue;
    Finder finder(graph);
    std::optional<Family> family = finder.find(*op);
    if (!family ||
        std::ranges::any_of(finder.members, [&](const Op* x) { return taken.contains(x); }))
      continue;
    taken.merge(finder.members);
    families.push_back(std::move(*family));
  }
  return families;
}

}  // namespace kermes::passes
