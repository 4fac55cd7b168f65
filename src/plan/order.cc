#include "plan/order.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "support/error.h"

namespace kermes::plan {

using namespace ir;

namespace {

constexpr double kClearGain = 0.97;
// The search for a lower peak takes quadratic time at worst, and a small peak does not matter.
constexpr size_t kMaxSearched = 8192;
constexpr int64_t kSmallPeak = 1 << 20;
constexpr size_t kMaxReach = 1024;  // Of the search for a path between two groups.

using Order = std::vector<int>;

class Orderer {
 public:
  Orderer(const std::vector<Group>& groups, const Region& region, const Overwrites& overwrites)
      : nodes_(groups.size()) {
    for (int i = 0; i < std::ssize(groups); ++i) {
      for (const Op* root : groups[i].roots) home_[root] = i;
    }
    // Control ops keep their order, since they may have effects or meet other devices.
    int last_control = -1;
    for (int i = 0; i < std::ssize(groups); ++i) {
      for (const Cone::Read& read : groups[i].reads) add_read(i, read.root);
      if (!groups[i].anchor && last_control >= 0) add_edge(last_control, i);
      if (!groups[i].anchor) last_control = i;
    }
    // Results have memory of their own throughout.
    for (Value result : region.results) {
      if (auto array = numbers_.find(storage_of(result)); array != numbers_.end())
        arrays_[array->second].bytes = 0;
    }
    for (auto [result, parameter] : overwrites) write_last(storage_of(result).op, parameter);
    for (const Group& group : groups) {
      for (const Op* root : group.roots) {
        for (size_t i = 0; i < overwritten_by(*root); ++i)
          write_last(root, storage_of(root->operands[i]));
      }
    }
    // For on_demand: the longest chain is likely to end last.
    for (Node& node : nodes_) std::ranges::sort(node.before, std::greater());
  }

  Order choose() const {
    Order given(nodes_.size());
    std::iota(given.begin(), given.end(), 0);
    auto [best, peak] = simulate(given, false);
    if (peak < kSmallPeak || nodes_.size() > kMaxSearched) return best;
    double bar = kClearGain * static_cast<double>(peak);
    for (const Order& wishes : {given, on_demand()}) {
      auto [order, own_peak] = simulate(wishes, true);
      if (static_cast<double>(own_peak) >= bar) continue;
      best = order;
      bar = kClearGain * static_cast<double>(own_peak);
    }
    return best;
  }

 private:
  struct Node {
    std::vector<int> before, after;  // Groups.
    std::vector<int> reads, writes;  // Arrays.
  };
  struct Array {
    int64_t bytes = 0;  // Of a temporary.
    std::vector<int> readers;
  };

  void add_edge(int from, int to) {
    nodes_[from].after.push_back(to);
    nodes_[to].before.push_back(from);
  }

  void add_read(int reader, Value value) {
    auto writer = home_.find(value.op);
    auto [number, is_new] = numbers_.try_emplace(value, arrays_.size());
    if (is_new) arrays_.push_back({writer == home_.end() ? 0 : value.type().bytes()});
    if (is_new && writer != home_.end()) nodes_[writer->second].writes.push_back(number->second);
    if (std::ranges::count(nodes_[reader].reads, number->second) > 0) return;
    arrays_[number->second].readers.push_back(reader);
    nodes_[reader].reads.push_back(number->second);
    if (writer != home_.end()) add_edge(writer->second, reader);
  }

  // Puts the other readers of `target` first, where they can be.
  void write_last(const Op* op, Value target) {
    auto writer = home_.find(op);
    auto array = numbers_.find(target);
    if (writer == home_.end() || array == numbers_.end()) return;
    for (int reader : arrays_[array->second].readers) {
      if (may_reach(writer->second, reader)) continue;
      add_edge(reader, writer->second);
      has_back_edges_ |= reader > writer->second;
    }
  }

  bool may_reach(int from, int to) const {
    if (to < from && !has_back_edges_) return false;
    std::set<int> seen{from};
    for (std::vector<int> open{from}; !open.empty();) {
      int next = open.back();
      open.pop_back();
      if (next == to || seen.size() > kMaxReach) return true;
      for (int later : nodes_[next].after) {
        if (seen.insert(later).second) open.push_back(later);
      }
    }
    return false;
  }

  // Each group comes only when the last ones need it: depth first, from the end.
  Order on_demand() const {
    Order order;
    std::vector<size_t> visited(nodes_.size());  // How many of those before each.
    std::vector<bool> is_open(nodes_.size());
    for (int last = 0; last < std::ssize(nodes_); ++last) {
      if (!nodes_[last].after.empty()) continue;
      for (std::vector<int> path{last}; !path.empty();) {
        int at = path.back();
        if (visited[at] == nodes_[at].before.size()) {
          order.push_back(at);
          path.pop_back();
          continue;
        }
        if (int next = nodes_[at].before[visited[at]++]; !is_open[next]) {
          is_open[next] = true;
          path.push_back(next);
        }
      }
    }
    return order;
  }

  // Follows `wishes` as far as the edges allow, and gives the peak. If `is_thrifty`, a group that
  // frees more than it takes runs as soon as it can.
  std::pair<Order, int64_t> simulate(const Order& wishes, bool is_thrifty) const {
    std::vector<size_t> ranks(nodes_.size()), waiting(nodes_.size()), unread(arrays_.size());
    std::set<size_t> ready;  // Ranks.
    for (size_t rank = 0; int group : wishes) {
      waiting[group] = nodes_[group].before.size();
      if (waiting[group] == 0) ready.insert(rank);
      ranks[group] = rank++;
    }
    for (size_t i = 0; i < arrays_.size(); ++i) unread[i] = arrays_[i].readers.size();
    auto total = [&](const std::vector<int>& arrays, bool only_last_reads) {
      int64_t bytes = 0;
      for (int array : arrays)
        bytes += !only_last_reads || unread[array] == 1 ? arrays_[array].bytes : 0;
      return bytes;
    };
    auto frees = [&](size_t rank) {
      return total(nodes_[wishes[rank]].reads, true) > total(nodes_[wishes[rank]].writes, false);
    };

    Order order;
    int64_t live = 0, peak = 0;
    while (!ready.empty()) {
      auto chosen = is_thrifty ? std::ranges::find_if(ready, frees) : ready.end();
      int group = order.emplace_back(
          wishes[ready.extract(chosen == ready.end() ? ready.begin() : chosen).value()]);
      live += total(nodes_[group].writes, false);
      peak = std::max(peak, live);
      live -= total(nodes_[group].reads, true);
      for (int array : nodes_[group].reads) --unread[array];
      for (int later : nodes_[group].after) {
        if (--waiting[later] == 0) ready.insert(ranks[later]);
      }
    }
    return {order, peak};
  }

  std::vector<Node> nodes_;
  std::vector<Array> arrays_;
  std::unordered_map<const Op*, int> home_;
  std::unordered_map<Value, int> numbers_;  // Of arrays.
  bool has_back_edges_ = false;
};

}  // namespace

std::vector<Group> ordered(std::vector<Group> groups, const Region& region,
                           const Overwrites& overwrites) {
  std::vector<Group> result;
  for (int i : Orderer(groups, region, overwrites).choose()) result.push_back(std::move(groups[i]));
  KERMES_CHECK(result.size() == groups.size());
  return result;
}

}  // namespace kermes::plan
