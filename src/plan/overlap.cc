#include "plan/overlap.h"

#include <algorithm>
#include <set>
#include <span>
#include <unordered_map>

#include "plan/arena.h"

namespace kermes::plan {
namespace {

// Time is counted in the bytes that a card's memory moves meanwhile. These are rough, and decide
// only how far apart a start and a wait are put.
constexpr int64_t kLaunchTime = 8 << 20, kExchangeTime = 64 << 20, kTimeOfLinkByte = 16;
// How far a kernel may move up, and how many exchanges may start early. Both hold memory.
constexpr int kWindow = 48, kMostUnread = 2;
// The arena may grow by a tenth, or by this much.
constexpr int64_t kFreeBytes = 32 << 20;

bool is_straight(const Step& step) {
  return std::holds_alternative<Launch>(step.action) || std::holds_alternative<Copy>(step.action) ||
         std::holds_alternative<Exchange>(step.action);
}

// A list scheduler, for steps that are all straight.
class Scheduler {
 public:
  Scheduler(const Plan& plan, std::span<Step> steps)
      : plan_(plan), steps_(steps), nodes_(steps.size()) {
    int last_exchange = -1;
    for (int i = 0; i < std::ssize(steps); ++i) {
      if (const auto* launch = std::get_if<Launch>(&steps[i].action)) {
        const Fusion& fusion = plan.fusions[launch->fusion];
        for (int at = 0; at < std::ssize(launch->arguments); ++at) {
          bool writes = at >= std::ssize(fusion.body->parameters) ||
                        std::ranges::count(fusion.reused, std::optional(at)) > 0;
          use(i, launch->arguments[at], writes);
        }
      } else if (const auto* copy = std::get_if<Copy>(&steps[i].action)) {
        use(i, copy->from, false);
        use(i, copy->to, true);
      } else {
        use(i, exchange(i)->from, false);
        use(i, exchange(i)->to, true);
        if (last_exchange >= 0) add_edge(last_exchange, i);
        last_exchange = i;
      }
    }
    for (int i = 0; i < std::ssize(steps); ++i) {
      if (nodes_[i].waiting == 0) make_ready(i);
    }
  }

  void run() {
    std::vector<int> order;
    while (!ready_.empty()) {
      int next = order.emplace_back(choose());
      ready_.erase(next);
      now_ = std::max(now_, start_of(next));
      std::erase_if(unread_, [&](int i) { return waits_for(steps_[next], *exchange(i)); });
      if (const Exchange* started = exchange(next)) {
        int64_t bytes = plan_.buffers[started->to].bytes;
        nodes_[next].end = now_ + kExchangeTime + kTimeOfLinkByte * bytes;
        unread_.push_back(next);
        ready_exchange_.reset();
      } else {
        now_ += kLaunchTime + nodes_[next].bytes;
      }
      for (int later : nodes_[next].after) {
        if (--nodes_[later].waiting == 0) make_ready(later);
      }
    }
    Steps ordered;
    for (int i : order) ordered.push_back(std::move(steps_[i]));
    std::ranges::move(ordered, steps_.begin());
  }

 private:
  struct Node {
    std::vector<int> after;
    int waiting = 0;
    int64_t bytes = 0;
    int64_t end = 0;  // Of an exchange that has started.
  };

  struct Users {
    int writer = -1;
    std::vector<int> readers;  // Since then.
  };

  const Exchange* exchange(int i) const { return std::get_if<Exchange>(&steps_[i].action); }

  void add_edge(int from, int to) {
    if (from == to) return;
    nodes_[from].after.push_back(to);
    ++nodes_[to].waiting;
  }

  void use(int step, BufferId id, bool writes) {
    nodes_[step].bytes += plan_.buffers[id].bytes;
    Users& users = users_[id];
    if (users.writer >= 0) add_edge(users.writer, step);
    if (!writes) return users.readers.push_back(step);
    for (int reader : users.readers) add_edge(reader, step);
    users = {step};
  }

  void make_ready(int step) {
    ready_.insert(step);
    if (exchange(step)) ready_exchange_ = step;
  }

  int64_t start_of(int step) const {
    int64_t start = now_;
    for (int i : unread_) {
      if (waits_for(steps_[step], *exchange(i))) start = std::max(start, nodes_[i].end);
    }
    return start;
  }

  int choose() const {
    if (ready_exchange_ && std::ssize(unread_) < kMostUnread && start_of(*ready_exchange_) == now_)
      return *ready_exchange_;
    int first = *ready_.begin();
    for (int step : ready_) {
      if (step > first + kWindow) break;
      if (start_of(step) == now_ && (step == first || !exchange(step))) return step;
    }
    return first;
  }

  const Plan& plan_;
  std::span<Step> steps_;
  std::vector<Node> nodes_;
  std::unordered_map<BufferId, Users> users_;
  std::set<int> ready_;
  std::optional<int> ready_exchange_;
  std::vector<int> unread_;  // Exchanges that have started, and that nothing has waited for.
  int64_t now_ = 0;
};

// Returns whether they hold an exchange.
bool reorder(const Plan& plan, Steps& steps) {
  auto is_exchange = [](const Step& step) { return std::holds_alternative<Exchange>(step.action); };
  bool found = false;
  for (auto first = steps.begin(); first != steps.end();) {
    auto last = std::find_if_not(first, steps.end(), is_straight);
    if (std::any_of(first, last, is_exchange)) {
      Scheduler(plan, {first, last}).run();
      found = true;
    }
    if (last == steps.end()) break;
    if (auto* loop = std::get_if<While>(&last->action)) found |= reorder(plan, loop->body);
    if (auto* choice = std::get_if<Case>(&last->action)) {
      for (Steps& branch : choice->branches) found |= reorder(plan, branch);
    }
    first = last + 1;
  }
  return found;
}

}  // namespace

bool waits_for(const Step& step, const Exchange& exchange) {
  auto is_its = [&](BufferId id) { return id == exchange.from || id == exchange.to; };
  if (const auto* launch = std::get_if<Launch>(&step.action))
    return std::ranges::any_of(launch->arguments, is_its);
  if (const auto* copy = std::get_if<Copy>(&step.action))
    return is_its(copy->from) || is_its(copy->to);
  const auto* other = std::get_if<Exchange>(&step.action);
  return !other || other->from == exchange.to || is_its(other->to);
}

void overlap_exchanges(Plan& plan) {
  Steps given = plan.steps;
  if (!reorder(plan, plan.steps)) return;
  int64_t allowed = plan.temporary_bytes + std::max(plan.temporary_bytes / 10, kFreeBytes);
  place_temporaries(plan);
  if (plan.temporary_bytes <= allowed) return;
  plan.steps = std::move(given);
  place_temporaries(plan);
}

}  // namespace kermes::plan
