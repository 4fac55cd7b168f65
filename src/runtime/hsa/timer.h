// Times commands by the card's own clock, which it writes into each packet's completion signal.
#pragma once

#include "runtime/hsa/copier.h"
#include "runtime/hsa/queue.h"

namespace kermes::runtime::hsa {

// It must outlive the queues that it is used on.
class Timer {
 public:
  explicit Timer(const Card& card) : card_(card) {}

  // As in Backend.
  std::vector<Interval> time(Queue& queue, Copier& copier, const std::vector<Command>& commands,
                             std::span<void* const> addresses);
  Timings start(Queue& queue, Copier& copier, const std::vector<Command>& commands,
                std::span<void* const> addresses);

 private:
  std::vector<Interval> collect(const std::vector<std::vector<hsa_signal_t>>& signals);
  hsa_signal_t pending_signal();
  hsa_amd_profiling_dispatch_time_t ticks(hsa_signal_t signal) const;

  const Card& card_;
  std::mutex mutex_;
  std::deque<Signal> signals_;
  std::vector<hsa_signal_t> spare_;
};

}  // namespace kermes::runtime::hsa
