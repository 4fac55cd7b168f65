// Which kernels and copies are sure to end before which others begin, for the check of races.
//
// Within a queue, barrier bits decide. Otherwise the earlier one's queue must have signalled before
// the later one was submitted, or before a wait ahead of it in its queue ended. The host's waits
// cannot be seen, so every signal counts as heard by all. That can hide a race, but never invents
// one.
//
// Thread-safe. If it is not enabled, it does nothing.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "isa/races.h"
#include "machine/machine.h"

namespace kermes::sim {

class Order {
 public:
  using QueueId = uint32_t;
  // Given a position in a queue's ring, how far from there on the ring is filled.
  using Filled = std::function<uint64_t(uint64_t from)>;

  // Where a packet stands when it is launched.
  struct Place {
    QueueId queue = 0;
    uint64_t barriers = 0;  // in its queue, up to and including its own
    uint64_t heard = 0;     // how many signals, of all queues, it may follow from
  };

  explicit Order(const Machine& machine) : machine_(machine) {}

  // `filled` is called from any thread, until `remove`.
  QueueId add(Filled filled);
  void remove(QueueId id);

  // For each packet or copy in turn.
  Place launch(QueueId id, uint64_t position, bool barrier);
  // The queue has waited for a signal.
  void end_wait(QueueId id);
  // The queue is about to signal, and all that it has begun has ended.
  void signal(QueueId id);

  // For a kernel or a copy that is about to run. `kernel` is empty for a copy.
  std::optional<isa::RaceCheck> begin(const Place& place, const std::string& kernel);

 private:
  // Packets before `end` were in the ring when there had been only so many signals.
  struct Sighting {
    uint64_t end;
    uint64_t signals;
  };

  struct Queue {
    Filled filled;
    uint64_t seen = 0;  // the end of what is launched or sighted
    uint64_t barriers = 0;
    uint64_t heard = 0;
    std::deque<Sighting> sightings;
    std::vector<uint32_t> unsignalled;
  };

  struct Operation {
    Place place;
    const std::string* description;
    uint64_t signal = UINT64_MAX;  // the first that told of its end
  };

  std::optional<std::string> rival(const Place& place, uint32_t operation);

  const Machine& machine_;
  std::mutex mutex_;
  uint64_t signals_ = 0;
  QueueId next_id_ = 0;
  std::map<QueueId, Queue> queues_;
  std::deque<Operation> operations_;  // the first has the number 1
  std::set<std::string> descriptions_;
};

}  // namespace kermes::sim
