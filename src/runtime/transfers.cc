#include "runtime/transfers.h"

#include <algorithm>

#include "runtime/memory/allocator.h"
#include "runtime/profile/trace.h"
#include "runtime/stream.h"

namespace kermes::runtime {

// A block that has been free since this task can be filled while the latest run is under way.
int64_t Transfers::quiet_since() {
  std::lock_guard lock(mutex_);
  const Stream& stream = device_.stream();
  if (stream.last_run() > last_upload_) last_upload_before_a_run_ = last_upload_;
  return std::max(last_upload_before_a_run_, stream.finished());
}

Buffer Transfers::upload(const void* data, int64_t bytes) {
  Stream& stream = device_.stream();
  bool is_large = bytes > Allocator::kLargestSmall;
  // A small upload that waited for the latest run would hold up a large one behind it.
  Allocator::Block block = device_.allocator().allocate(bytes, quiet_since());
  auto memory = std::make_shared<Memory>(device_.shared_from_this(), block.address, bytes);
  Event ready = stream.transfer({}, Stream::Length::Long, [=, this, &stream] {
    Trace::Scope traced(device_.info(), Trace::Kind::Upload, bytes);
    queues_.upload(block.address, data, bytes, signal_after(block.last_use));
    if (is_large) marks_.push_back({stream.begun(), queues_.mark()});
  });
  if (is_large) {
    std::lock_guard lock(mutex_);
    last_upload_ = stream.submitted();
  }
  return {memory, ready};
}

SignalPtr Transfers::signal_after(int64_t task) {
  int64_t finished = device_.stream().finished();
  while (!marks_.empty() && marks_.front().task <= finished) marks_.pop_front();
  if (task <= finished) return nullptr;
  auto first = std::ranges::lower_bound(marks_, task, {}, &Mark::task);
  return first == marks_.end() ? queues_.mark() : first->done;
}

Event Transfers::download(const Buffer& buffer, void* data) {
  Event done = Event::pending();
  std::unique_lock lock(mutex_);
  auto entry = downloads_.emplace(buffer.memory.get(), done);
  lock.unlock();
  auto finish = [this, entry, done](const Error* error) {
    {
      std::lock_guard erasing(mutex_);
      downloads_.erase(entry);
    }
    done.finish(error);
  };
  buffer.ready.on_ready([this, data, from = buffer.memory->address(),
                         bytes = buffer.memory->bytes(), finish](const Error* error) {
    if (error) return finish(error);
    auto traced = std::make_shared<std::optional<Trace::Scope>>(std::in_place, device_.info(),
                                                                Trace::Kind::Download, bytes);
    queues_.download(data, from, bytes, [traced, finish](const Error* failure) {
      traced->reset();
      finish(failure);
    });
  });
  return done;
}

void Transfers::follow_downloads(const Memory& memory) {
  std::vector<Event> unfinished;
  {
    std::lock_guard lock(mutex_);
    auto [first, last] = downloads_.equal_range(&memory);
    for (; first != last; ++first) unfinished.push_back(first->second);
  }
  for (Event& download : unfinished) device_.stream().hold_until(std::move(download));
}

}  // namespace kermes::runtime
