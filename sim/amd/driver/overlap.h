// What a card has in flight at once, for the statistics. A copy is in flight from when it is the
// next of its engine and its signals have been given, until it ends.
//
// Thread-safe.
#pragma once

#include <functional>
#include <list>
#include <mutex>
#include <optional>

#include "machine/machine.h"
#include "machine/stats.h"

namespace kermes::sim {

class Overlap {
 public:
  // A kernel that is running, or the next copy of an engine.
  struct Work {
    size_t gpu;
    std::function<bool()> may_start;  // Only for a copy. It is called from any thread.
    std::optional<size_t> peer;       // The card that a copy goes to.
    bool was_counted = false;
  };

  class Entry {
   public:
    Entry(Overlap& overlap, Work work);
    Entry(const Entry&) = delete;
    ~Entry();

   private:
    Overlap& overlap_;
    std::list<Work>::iterator work_;
  };

  explicit Overlap(StatsFile& stats) : stats_(stats) {}

  void look(size_t gpu);

 private:
  StatsFile& stats_;
  std::mutex mutex_;
  std::list<Work> work_;
};

}  // namespace kermes::sim
