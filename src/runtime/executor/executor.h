// Walks a plan's steps, on any kind of device.
#pragma once

#include <atomic>
#include <mutex>

#include "runtime/backend.h"
#include "runtime/collectives/rendezvous.h"
#include "runtime/executor/host_channels.h"
#include "runtime/executor/replay.h"
#include "runtime/profile/trace.h"

namespace kermes::runtime {

// All that a run needs of a program. It holds no device memory, and so does not keep the device
// open while the run waits its turn.
struct LoadedPlan {
  plan::Plan plan;                 // Without its fusions and its constants' data.
  std::vector<KernelPtr> kernels;  // For each fusion.
  mutable Replay replay;
  int profiled_as = 0;  // Its number in the device's profile, if there is one.
  Trace::Program labels;
  // Whether the last run was brief, which is the best guess at the next.
  mutable std::atomic<bool> was_brief = false;
  // Pinning is slow, so the first run's block serves all. They take turns on the stream.
  mutable std::mutex offloading;
  mutable std::shared_ptr<void> offloaded;
};

// `addresses` has one for each of the plan's buffers. Call it from the stream's work. It waits for
// the device only to read a predicate or an index, and without copy queues in an exchange.
void run_plan(const LoadedPlan& loaded, std::span<void* const> addresses, Device& device,
              const Participant& participant);

// For a plan with transfers. It runs on the calling thread, after `inputs`, and leaves the stream
// to others at each transfer, so its memory must be held until it returns. Throws what fails until
// then; the event is that of the steps after the last transfer.
Event run_plan_here(const LoadedPlan& loaded, std::span<void* const> addresses, Device& device,
                    const Participant& participant, std::vector<Event> inputs,
                    HostChannels& channels);

}  // namespace kermes::runtime
