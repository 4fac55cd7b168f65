#include "plan/arena.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "plan/overlap.h"
#include "support/arithmetic.h"

namespace kermes::plan {
namespace {

// An arena is packed again if it is more than a 50th larger than what is live.
constexpr int64_t kTolerance = 50, kSmallArena = 1 << 20;
constexpr size_t kMaxPacked = 1 << 13;

struct Interval {
  int first = -1, last = -1;
};

// Numbers the steps as they are written, and finds when each buffer is in use.
class Liveness {
 public:
  explicit Liveness(const Plan& plan) : intervals(plan.buffers.size()) { walk(plan.steps); }

  void operator()(const Launch& launch) {
    for (BufferId buffer : launch.arguments) touch(buffer);
  }

  void operator()(const Copy& copy) {
    touch(copy.from);
    touch(copy.to);
  }

  void operator()(const HostTransfer& transfer) { touch(transfer.buffer); }

  void operator()(const Exchange& exchange) {
    touch(exchange.from);
    touch(exchange.to);
  }

  void operator()(const While& loop) {
    int begin = now_;
    size_t first_touch = touched_.size();
    walk(loop.condition);
    if (!loop.trip_count) touch(loop.predicate);
    walk(loop.body);
    // What was filled before the loop is needed again by the next trip.
    for (size_t i = first_touch; i < touched_.size(); ++i) {
      if (Interval& interval = intervals[touched_[i]]; interval.first < begin) interval.last = now_;
    }
  }

  void operator()(const Case& choice) {
    touch(choice.index);
    for (const Steps& branch : choice.branches) walk(branch);
  }

  std::vector<Interval> intervals;

 private:
  void walk(const Steps& steps) {
    std::vector<const Exchange*> under_way;
    for (const Step& step : steps) {
      ++now_;
      std::erase_if(under_way, [&](const Exchange* x) { return waits_for(step, *x); });
      for (const Exchange* exchange : under_way) (*this)(*exchange);
      std::visit(*this, step.action);
      if (const auto* exchange = std::get_if<Exchange>(&step.action)) under_way.push_back(exchange);
    }
  }

  void touch(BufferId buffer) {
    Interval& interval = intervals[buffer];
    interval = {interval.first < 0 ? now_ : interval.first, now_};
    touched_.push_back(buffer);
  }

  int now_ = 0;
  std::vector<BufferId> touched_;
};

// Best fit, with neighbouring gaps joined.
class Arena {
 public:
  int64_t allocate(int64_t bytes) {
    auto best = by_size_.lower_bound({bytes, 0});
    if (best != by_size_.end()) {
      auto [size, offset] = *best;
      remove_gap(offset);
      if (size > bytes) add_gap(offset + bytes, size - bytes);
      return offset;
    }
    int64_t offset = absorb_gap_before(end_);
    end_ = offset + bytes;
    return offset;
  }

  void release(int64_t offset, int64_t bytes) {
    int64_t begin = absorb_gap_before(offset), end = offset + bytes;
    if (gaps_.contains(end)) end += remove_gap(end);
    add_gap(begin, end - begin);
  }

  int64_t size() const { return end_; }

 private:
  void add_gap(int64_t offset, int64_t bytes) {
    gaps_[offset] = bytes;
    by_size_.emplace(bytes, offset);
  }

  int64_t remove_gap(int64_t offset) {
    int64_t bytes = gaps_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  int64_t absorb_gap_before(int64_t offset) {
    auto after = gaps_.lower_bound(offset);
    if (after == gaps_.begin()) return offset;
    auto [begin, bytes] = *std::prev(after);
    return begin + bytes == offset ? offset - remove_gap(begin) : offset;
  }

  std::map<int64_t, int64_t> gaps_;  // Offset to size.
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t end_ = 0;
};

struct Event {
  int time;
  bool is_release;  // A step's outputs are placed while its inputs are still held.
  BufferId buffer;
  auto operator<=>(const Event&) const = default;
};

std::vector<Event> events_of(const Plan& plan, Buffer::Kind kind = Buffer::Kind::Temporary) {
  std::vector<Event> events;
  Liveness liveness(plan);
  for (BufferId id = 0; id < std::ssize(plan.buffers); ++id) {
    if (plan.buffers[id].kind != kind || plan.buffers[id].bytes == 0) continue;
    events.push_back({liveness.intervals[id].first, false, id});
    events.push_back({liveness.intervals[id].last, true, id});
  }
  std::ranges::sort(events);
  return events;
}

int64_t room_for(const Buffer& buffer) { return round_up(buffer.bytes, kBufferAlignment); }

// Returns the size of the block.
int64_t place_in_order(Plan& plan, const std::vector<Event>& events) {
  Arena arena;
  for (const Event& event : events) {
    Buffer& buffer = plan.buffers[event.buffer];
    if (event.is_release) {
      arena.release(buffer.offset, room_for(buffer));
    } else {
      buffer.offset = arena.allocate(room_for(buffer));
    }
  }
  return arena.size();
}

// Knowing every life in advance, this leaves fewer gaps, but it takes quadratic time. The plan
// changes only if the block gets smaller.
void pack_largest_first(Plan& plan) {
  std::vector<Interval> lives = Liveness(plan).intervals;
  std::vector<BufferId> ids;
  for (const Event& event : events_of(plan)) {
    if (!event.is_release) ids.push_back(event.buffer);
  }
  std::ranges::stable_sort(ids, std::greater(),
                           [&](BufferId id) { return plan.buffers[id].bytes; });
  std::vector<std::pair<int64_t, BufferId>> placed;  // By offset.
  int64_t size = 0;
  for (BufferId id : ids) {
    int64_t offset = 0, bytes = room_for(plan.buffers[id]);
    for (auto [begin, other] : placed) {
      if (begin >= offset + bytes) break;
      if (lives[other].first <= lives[id].last && lives[id].first <= lives[other].last)
        offset = std::max(offset, begin + room_for(plan.buffers[other]));
    }
    placed.insert(std::ranges::upper_bound(placed, std::pair(offset, id)), {offset, id});
    size = std::max(size, offset + bytes);
  }
  if (size >= plan.temporary_bytes) return;
  plan.temporary_bytes = size;
  for (auto [offset, id] : placed) plan.buffers[id].offset = offset;
}

}  // namespace

std::vector<BufferId> live_at_peak(const Plan& plan) {
  std::vector<Event> events = events_of(plan);
  int64_t bytes = 0, most = 0;
  size_t until = 0;
  for (size_t i = 0; i < events.size(); ++i) {
    bytes += plan.buffers[events[i].buffer].bytes * (events[i].is_release ? -1 : 1);
    if (bytes > most) until = i + 1;
    most = std::max(most, bytes);
  }
  std::set<BufferId> live;
  for (const Event& event : std::span(events).first(until)) {
    if (!live.erase(event.buffer)) live.insert(event.buffer);
  }
  return {live.begin(), live.end()};
}

void place_temporaries(Plan& plan) {
  plan.offloaded_bytes = place_in_order(plan, events_of(plan, Buffer::Kind::Offloaded));
  std::vector<Event> events = events_of(plan);
  plan.temporary_bytes = place_in_order(plan, events);
  if (plan.temporary_bytes <= kSmallArena || events.size() > 2 * kMaxPacked) return;
  int64_t peak = 0;
  for (BufferId id : live_at_peak(plan)) peak += room_for(plan.buffers[id]);
  if (plan.temporary_bytes > peak + peak / kTolerance) pack_largest_first(plan);
}

}  // namespace kermes::plan
