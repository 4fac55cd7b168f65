#include "runtime/cuda/timer.h"

#include "runtime/command.h"

namespace kermes::runtime::cuda {

std::vector<Interval> Timer::time(Backend& backend, const std::vector<Command>& commands,
                                  std::span<void* const> addresses) {
  Context& context = queue_.context();
  auto record = [&](size_t i) {
    auto& event = i < events_.size() ? events_[i] : events_.emplace_back(context);
    if (!event.get()) KERMES_CUDA(context, cuEventCreate, event.receiver(), CU_EVENT_DEFAULT);
    queue_.submit(
        [&](CUstream stream) { KERMES_CUDA(context, cuEventRecord, event.get(), stream); });
  };
  record(0);
  for (size_t i = 0; i < commands.size(); ++i) {
    run_command(backend, commands[i], addresses);
    record(i + 1);
  }
  queue_.wait(queue_.mark());

  std::vector<Interval> intervals;
  double now = 0;
  for (size_t i = 0; i < commands.size(); ++i) {
    float milliseconds = 0;
    KERMES_CUDA(context, cuEventElapsedTime, &milliseconds, events_[i].get(), events_[i + 1].get());
    intervals.push_back({now, now + milliseconds / 1e3});
    now = intervals.back().end;
  }
  return intervals;
}

}  // namespace kermes::runtime::cuda
