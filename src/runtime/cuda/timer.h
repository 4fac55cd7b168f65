// Times commands by events between them, so each time includes the gap before its kernel.
#pragma once

#include "runtime/backend.h"
#include "runtime/cuda/queue.h"

namespace kermes::runtime::cuda {

class Timer {
 public:
  explicit Timer(Queue& queue) : queue_(queue) {}

  // As in Backend. `backend` is the one that feeds the queue.
  std::vector<Interval> time(Backend& backend, const std::vector<Command>& commands,
                             std::span<void* const> addresses);
  Timings start(Backend& backend, const std::vector<Command>& commands,
                std::span<void* const> addresses);

 private:
  Queue& queue_;
};

}  // namespace kermes::runtime::cuda
