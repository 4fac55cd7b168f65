// What the queues of one process share.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "driver/events.h"
#include "driver/fences.h"
#include "driver/memory.h"
#include "driver/order.h"
#include "driver/overlap.h"
#include "machine/machine.h"
#include "machine/stats.h"

namespace kermes::sim {

// Doorbells and signals are plain memory, so queues must poll them. They nap between looks, and
// whatever hints at new work ends the nap.
class Naps {
 public:
  // Returns early if end_all was called since `seen` was last updated, and updates it.
  void take(std::chrono::nanoseconds length, uint64_t& seen) {
    std::unique_lock lock(mutex_);
    ended_.wait_for(lock, length, [&] { return count_ != seen; });
    seen = count_;
  }
  void end_all() {
    const std::lock_guard lock(mutex_);
    ++count_;
    ended_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable ended_;
  uint64_t count_ = 0;
};

struct Process {
  explicit Process(const Machine& machine)
      : machine(machine), memory(machine), order(machine), stats(machine.stats_path) {}

  const Machine& machine;
  Memory memory;
  Events events;
  Fences fences;
  Order order;
  Naps naps;
  StatsFile stats;
  Overlap overlap{stats};
  std::atomic<uint64_t> code_invalidations = 0;
  // Whether ROCr has asked to hear of a queue's errors through its save area.
  std::atomic<bool> runtime_enabled = false;
  // For injected faults, of the first card.
  std::atomic<uint64_t> kernels_begun = 0;
  std::atomic<bool> first_card_is_dead = false;
};

// The cards' clock, which ticks at 100 MHz like a real one's.
inline uint64_t gpu_clock() {
  return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(10);
}

}  // namespace kermes::sim
