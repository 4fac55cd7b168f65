// A CUDA stream, which keeps kernels and copies in order, and the events that tell of its progress.
#pragma once

#include <deque>
#include <mutex>
#include <vector>

#include "runtime/completions.h"
#include "runtime/cuda/context.h"
#include "runtime/event.h"

namespace kermes::runtime::cuda {

// For one thread at a time, but for `wait` and `drain`.
class Queue {
 public:
  // A place in the stream: an event, which is used again when no one holds it. Null is the start.
  using Marker = std::shared_ptr<CUevent_st>;

  Queue(Context& context, double timeout_seconds);

  Context& context() const { return context_; }
  bool has_timeout() const { return timeout_seconds_ > 0; }

  // `call` gives the stream one piece of work.
  void submit(const auto& call) {
    call(stream_.get());
    is_marked_ = false;
    if (has_timeout()) watch(mark());
  }

  Marker mark();  // After all the work so far.
  void wait(const Marker& marker);
  // As in Backend.
  void when_done(Event::Callback callback);
  void drain() { completions_.drain(); }

 private:
  Marker spare_event();
  bool has_passed(const Marker& marker);
  void watch(Marker marker);
  int64_t count_finished();
  void wait_with_timeout(const Marker& marker);

  Context& context_;
  const double timeout_seconds_;
  Owned<CUstream, &Library::cuStreamDestroy> stream_;

  std::mutex events_mutex_;
  std::deque<Owned<CUevent, &Library::cuEventDestroy>> events_;
  std::vector<CUevent> spare_events_;

  Marker latest_;
  bool is_marked_ = true;  // Whether no work has followed `latest_`.

  std::mutex watch_mutex_;
  std::deque<Marker> watched_;  // With a timeout, one after each piece of unfinished work.
  int64_t finished_ = 0;

  Completions completions_;  // Last, since its jobs use the rest.
};

}  // namespace kermes::runtime::cuda
