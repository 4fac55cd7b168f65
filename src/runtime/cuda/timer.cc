#include "runtime/cuda/timer.h"

#include "runtime/command.h"

namespace kermes::runtime::cuda {

// The card's clock cannot be read, so the last command is taken to have ended just now.
Timings Timer::start(Backend& backend, const std::vector<Command>& commands,
                     std::span<void* const> addresses) {
  Context& context = queue_.context();
  auto events = std::make_shared<std::deque<Owned<CUevent, &Library::cuEventDestroy>>>();
  for (size_t i = 0; i <= commands.size(); ++i) {
    KERMES_CUDA(context, cuEventCreate, events->emplace_back(context).receiver(), CU_EVENT_DEFAULT);
  }
  for (size_t i = 0; const auto& event : *events) {
    queue_.submit(
        [&](CUstream stream) { KERMES_CUDA(context, cuEventRecord, event.get(), stream); });
    if (i < commands.size()) run_command(backend, commands[i++], addresses);
  }
  return [&context, events] {
    std::vector<Interval> intervals;
    double now = 0;
    for (size_t i = 1; i < events->size(); ++i) {
      float milliseconds = 0;
      KERMES_CUDA(context, cuEventElapsedTime, &milliseconds, (*events)[i - 1].get(),
                  (*events)[i].get());
      intervals.push_back({now, now + milliseconds / 1e3});
      now = intervals.back().end;
    }
    return since(now, intervals);
  };
}

std::vector<Interval> Timer::time(Backend& backend, const std::vector<Command>& commands,
                                  std::span<void* const> addresses) {
  Timings timings = start(backend, commands, addresses);
  queue_.wait(queue_.mark());
  std::vector<Interval> intervals = timings();
  return since(intervals[0].start, intervals);
}

}  // namespace kermes::runtime::cuda
