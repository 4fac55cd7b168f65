#include "runtime/cuda/queue.h"

#include <chrono>
#include <thread>
#include <utility>

namespace kermes::runtime::cuda {
namespace {

// Well below what fills the driver's own queue, where a call would wait with no timeout.
constexpr size_t kMostWatched = 128;
constexpr std::chrono::microseconds kPollInterval{50};

}  // namespace

Queue::Queue(Context& context, double timeout_seconds)
    : context_(context), timeout_seconds_(timeout_seconds), stream_(context) {
  // Non-blocking: it does not wait for what other libraries give the default stream.
  KERMES_CUDA(context_, cuStreamCreate, stream_.receiver(), CU_STREAM_NON_BLOCKING);
}

Queue::Marker Queue::spare_event() {
  std::unique_lock lock(events_mutex_);
  if (spare_events_.empty()) {
    auto& created = events_.emplace_back(context_);
    KERMES_CUDA(context_, cuEventCreate, created.receiver(), CU_EVENT_DISABLE_TIMING);
    spare_events_.push_back(created.get());
  }
  CUevent event = spare_events_.back();
  spare_events_.pop_back();
  lock.unlock();
  return {event, [this](CUevent unused) {
            std::lock_guard returning(events_mutex_);
            spare_events_.push_back(unused);
          }};
}

Queue::Marker Queue::mark() {
  if (is_marked_) return latest_;
  Marker marker = spare_event();
  KERMES_CUDA(context_, cuEventRecord, marker.get(), stream_.get());
  is_marked_ = true;
  return latest_ = marker;
}

void Queue::wait(const Marker& marker) {
  if (!marker) return;
  if (has_timeout()) return wait_with_timeout(marker);
  KERMES_CUDA(context_, cuEventSynchronize, marker.get());
}

bool Queue::has_passed(const Marker& marker) {
  CUresult result = context_.attempt(&Library::cuEventQuery, marker.get());
  if (result != CUDA_ERROR_NOT_READY) check(result, "cuEventQuery");
  return result == CUDA_SUCCESS;
}

void Queue::watch(Marker marker) {
  std::unique_lock lock(watch_mutex_);
  watched_.push_back(std::move(marker));
  if (watched_.size() < kMostWatched) return;
  Marker halfway = watched_[kMostWatched / 2];
  lock.unlock();
  wait(halfway);
}

int64_t Queue::count_finished() {
  std::lock_guard lock(watch_mutex_);
  for (; !watched_.empty() && has_passed(watched_.front()); ++finished_) watched_.pop_front();
  return finished_;
}

// The driver has no wait that ends in time, and no way to stop a kernel.
void Queue::wait_with_timeout(const Marker& marker) {
  using Clock = std::chrono::steady_clock;
  int64_t finished = count_finished();
  for (Clock::time_point progressed = Clock::now(); !has_passed(marker);) {
    std::this_thread::sleep_for(kPollInterval);
    int64_t before = std::exchange(finished, count_finished());
    if (finished != before) progressed = Clock::now();
    if (std::chrono::duration<double>(Clock::now() - progressed).count() > timeout_seconds_) {
      context_.record(Error(ErrorCode::DeadlineExceeded,
                            cat("device: the NVIDIA card finished nothing for ", timeout_seconds_,
                                " s, and cannot be used again in this process. Raise "
                                "KERMES_TIMEOUT if the work is just that long")));
    }
  }
}

void Queue::when_done(Event::Callback callback) {
  Marker marker;
  try {
    marker = mark();
  } catch (const Error& error) {
    context_.record(error);
  }
  // On a thread of our own, since the driver's callbacks may not call it, and ours free memory.
  completions_.add([this, marker = std::move(marker), callback = std::move(callback)] {
    try {
      wait(marker);
    } catch (const Error& error) {
      context_.record(error);
    }
    callback(context_.failure());
  });
}

}  // namespace kermes::runtime::cuda
