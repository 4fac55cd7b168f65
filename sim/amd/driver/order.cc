#include "driver/order.h"

#include <algorithm>

namespace kermes::sim {

Order::QueueId Order::add(Filled filled) {
  const std::lock_guard lock(mutex_);
  queues_[next_id_].filled = std::move(filled);
  return next_id_++;
}

// The host knows that a queue which it has removed does nothing more.
void Order::remove(QueueId id) {
  signal(id);
  const std::lock_guard lock(mutex_);
  queues_.erase(id);
}

Order::Place Order::launch(QueueId id, uint64_t position, bool barrier) {
  if (!machine_.checks_races) return {};
  const std::lock_guard lock(mutex_);
  Queue& queue = queues_.at(id);
  queue.seen = std::max(queue.seen, position + 1);
  queue.barriers += barrier;
  while (!queue.sightings.empty() && queue.sightings.front().end <= position) {
    queue.sightings.pop_front();
  }
  const uint64_t submitted = queue.sightings.empty() ? signals_ : queue.sightings.front().signals;
  return {id, queue.barriers, std::max(queue.heard, submitted)};
}

void Order::end_wait(QueueId id) {
  if (!machine_.checks_races) return;
  const std::lock_guard lock(mutex_);
  queues_.at(id).heard = signals_;
}

void Order::signal(QueueId id) {
  if (!machine_.checks_races) return;
  const std::lock_guard lock(mutex_);
  // A busy queue looks at its ring late, when it can no longer tell what came before this signal.
  for (auto& [other, queue] : queues_) {
    const uint64_t end = queue.filled(queue.seen);
    if (end <= queue.seen) continue;
    queue.sightings.push_back({end, signals_});
    queue.seen = end;
  }
  ++signals_;
  std::vector<uint32_t>& ended = queues_.at(id).unsignalled;
  for (const uint32_t operation : ended) operations_[operation - 1].signal = signals_;
  ended.clear();
}

std::optional<isa::RaceCheck> Order::begin(const Place& place, const std::string& kernel) {
  if (!machine_.checks_races) return std::nullopt;
  const std::lock_guard lock(mutex_);
  const auto description =
      descriptions_.insert(kernel.empty() ? "a copy" : "kernel '" + kernel + "'");
  operations_.push_back({place, &*description.first});
  queues_.at(place.queue).unsignalled.push_back(operations_.size());
  const std::string& word = machine_.any_writer;
  return isa::RaceCheck(
      operations_.size(), [this, place](uint32_t other) { return rival(place, other); },
      !word.empty() && kernel.find(word) != kernel.npos);
}

std::optional<std::string> Order::rival(const Place& place, uint32_t operation) {
  const std::lock_guard lock(mutex_);
  const Operation& other = operations_[operation - 1];
  const bool same_queue = other.place.queue == place.queue;
  if (other.signal <= place.heard || (same_queue && other.place.barriers < place.barriers)) {
    return std::nullopt;
  }
  return *other.description + (same_queue ? " in the same queue" : " in another queue");
}

}  // namespace kermes::sim
