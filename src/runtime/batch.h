// Launches and copies that are prepared once, and then reach the device together in every run.
#pragma once

#include <span>
#include <vector>

#include "plan/plan.h"

namespace kermes::runtime {

struct LoadedKernel;

struct Command {
  const LoadedKernel* kernel = nullptr;  // Null for a copy. It outlives the batch.
  std::vector<plan::BufferId> buffers;   // The kernel's arguments, or where to copy to and from.
  int64_t bytes = 0;                     // Of a copy.
  // The earlier commands that must finish first, by position, in ascending order. None of them
  // follows from the others. Any order that respects these gives the same results.
  std::vector<int> after;

  std::vector<void*> arguments(std::span<void* const> addresses) const {
    std::vector<void*> picked;
    for (plan::BufferId id : buffers) picked.push_back(addresses[id]);
    return picked;
  }
};

// It may be destroyed on any thread, once the device has finished with it.
class Batch {
 public:
  virtual ~Batch() = default;

  // As one of Backend's ordered calls: every command follows all earlier work, and precedes all
  // later work. `addresses` has one for each of the plan's buffers. They may differ from those of
  // the last call, whose commands may still be running.
  virtual void submit(std::span<void* const> addresses) = 0;
};

}  // namespace kermes::runtime
