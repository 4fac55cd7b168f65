#include "runtime/stream.h"

#include <pthread.h>

#include <algorithm>
#include <future>

#include "runtime/backend.h"
#include "runtime/join.h"
#include "runtime/process/interrupt.h"
#include "runtime/process/open_at_exit.h"
#include "support/float_modes.h"

namespace kermes::runtime {
namespace {

// A caller that ran ahead without bound would keep every batch that it had yet to upload.
constexpr size_t kLongestBacklog = 256;

// Most steps of training are shorter, so their results outlive a Ctrl-C.
constexpr std::chrono::seconds kGrace{3};

constinit std::mutex joint_submission;
thread_local bool is_submitting_jointly = false;

void close_stream(Stream& stream) { stream.close(); }
using OpenStreams = OpenAtExit<Stream, close_stream>;

Error closed_error() {
  return {ErrorCode::FailedPrecondition, "device: it was closed before this work had finished"};
}

// Another device's work may never end, and that device may be the next to be closed.
const Error* wait_unless_closed(const Event& input, const std::atomic<bool>& closed) {
  constexpr std::chrono::milliseconds kLookInterval{50};
  if (!input.is_ready()) {
    auto finished = std::make_shared<std::promise<void>>();
    std::future<void> ready = finished->get_future();
    input.on_ready([finished](const Error*) { finished->set_value(); });
    while (ready.wait_for(kLookInterval) == std::future_status::timeout) {
      if (closed) throw closed_error();
    }
  }
  return input.wait();
}

}  // namespace

Stream::Stream(Backend& backend) : backend_(backend), is_host_(backend.info().is_host) {
  settled_interrupts_ = interrupt_count();
  OpenStreams::add(*this);
}

Stream::~Stream() {
  OpenStreams::remove(*this);
  close();
}

Event Stream::submit(std::vector<Event> inputs, Length length, Work work) {
  return submit({.inputs = std::move(inputs), .work = std::move(work), .is_run = true}, length);
}

Event Stream::transfer(std::vector<Event> inputs, Length length, Work work) {
  return submit({.inputs = std::move(inputs), .work = std::move(work)}, length);
}

Event Stream::submit(Task task, Length length) {
  std::unique_lock lock(mutex_);
  task.interrupts = interrupt_count();
  bool run_here = length == Length::Brief && is_host_ && !running_ && tasks_.empty() &&
                  may_begin(task) && std::ranges::all_of(task.inputs, &Event::is_ready);
  if (!run_here) {
    if (!is_submitting_jointly) wait_for_room(lock);
    return enqueue(std::move(task), std::move(lock));
  }

  running_ = true;
  runs_begun_ += task.is_run;
  lock.unlock();
  std::optional<Error> error = attempt(task);
  lock.lock();
  runs_ended_ += task.is_run;
  running_ = false;
  if (!tasks_.empty() || closed_) wake_.notify_all();
  return error ? Event::failed(*error) : Event();
}

void Stream::wait_for_room(std::unique_lock<std::mutex>& lock) {
  if (tasks_.size() < kLongestBacklog || Event::inside_callback()) return;
  caught_up_.wait(lock, [this] { return tasks_.size() <= kLongestBacklog / 2; });
}

Event Stream::after_all(std::function<void()> action) {
  return enqueue({.work = [] {}, .cleanup = std::move(action)}, std::unique_lock(mutex_));
}

Event Stream::join(const std::vector<Event>& parts) {
  Event joined = Event::pending(this);
  std::weak_ptr<Join> join = finish_after(parts, joined);
  std::lock_guard lock(mutex_);
  while (!joins_.empty() && joins_.front().expired()) joins_.pop_front();
  joins_.push_back(std::move(join));
  return joined;
}

void Stream::hold_until(Event event) {
  enqueue({.work = [] {}, .hold = std::move(event)}, std::unique_lock(mutex_));
}

Event Stream::enqueue(Task task, std::unique_lock<std::mutex> lock) {
  if (closed_) return Event::failed(closed_error());
  if (!worker_.joinable()) worker_ = std::thread(&Stream::serve, this);
  Event done = task.done = Event::pending(this);
  task.interrupts = interrupt_count();
  tasks_.push_back(std::move(task));
  ++submitted_;
  if (tasks_.back().is_run) last_run_ = submitted_.load();
  lock.unlock();
  wake_.notify_all();
  return done;
}

bool Stream::is_idle() {
  std::lock_guard lock(mutex_);
  return finished_ == submitted_ && !running_;
}

void Stream::close() {
  std::lock_guard one_at_a_time(closing_);
  std::unique_lock lock(mutex_);
  closed_ = true;
  stop();
  std::thread worker = std::move(worker_);
  std::deque<std::weak_ptr<Join>> joins = std::move(joins_);
  wake_.notify_all();
  lock.unlock();
  const Error closed = closed_error();
  for (const std::weak_ptr<Join>& pending : joins) {
    if (std::shared_ptr<Join> join = pending.lock()) join->finish_part(&closed);
  }
  if (worker.joinable()) worker.join();
  backend_.drain();
}

void Stream::serve() {
  pthread_setname_np(pthread_self(), "kermes-stream");
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [this] {
      return !running_ && (tasks_.empty() ? closed_.load() : may_begin(tasks_.front()));
    });
    if (tasks_.empty()) return;
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    if (tasks_.size() == kLongestBacklog / 2) caught_up_.notify_all();
    running_ = true;
    runs_begun_ += task.is_run;
    ++begun_;
    lock.unlock();

    task.hold.wait();
    std::optional<Error> error = attempt(task);
    // A transfer that waited for cancelled kernels may have no need of them.
    if (error && !task.is_run && stopped_) error = attempt(task);
    // A failure is published at once, for the next task to see among its inputs.
    if (error) task.done.finish(&*error);
    if (is_host_) {
      // The work is over, and whoever the event wakes should find the stream idle.
      std::lock_guard idle(mutex_);
      running_ = false;
    }
    backend_.when_done([this, task = std::move(task)](const Error* fault) {
      runs_ended_ += task.is_run;
      ++finished_;
      if (task.cleanup) task.cleanup();
      if (task.done.is_ready()) return;
      // Copies outlast the kernels that Ctrl-C cancels.
      if (fault && (task.is_run || fault->code() != ErrorCode::Cancelled))
        return task.done.finish(fault);
      // An input of this stream was not waited for, and may have failed since.
      finish_after(task.inputs, task.done);
    });

    lock.lock();
    if (!is_host_) running_ = false;
  }
}

bool Stream::may_begin(const Task& task) const {
  return task.interrupts <= settled_interrupts_ || closed_;
}

std::optional<Error> Stream::attempt(const Task& task) {
  try {
    if (stopped_) recover();
    if (task.is_run && task.interrupts < cancelling_interrupts_) return stop_error();
    for (const Event& input : task.inputs) {
      if (input.stream() == this && !input.is_ready()) continue;
      if (const Error* error = wait_unless_closed(input, closed_)) return *error;
    }
    DefaultFloatModes modes;
    task.work();
    if (task.is_run) throw_if_stopped();  // Its last kernel may have been cut short.
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return Error(ErrorCode::ResourceExhausted, "device: the host is out of memory");
  } catch (const std::exception& error) {
    return Error(ErrorCode::Internal, cat("device: ", error.what()));
  }
}

bool Stream::settle_all_interrupts() {
  bool settled = true;
  OpenStreams::for_each([&](Stream& stream) { settled &= stream.settle_interrupts(); });
  return settled;
}

bool Stream::settle_interrupts() {
  std::lock_guard lock(mutex_);
  auto is_running = [this] { return runs_begun_ != runs_ended_; };
  while (settled_interrupts_ < interrupt_count() && !is_running() &&
         (tasks_.empty() || tasks_.front().interrupts > settled_interrupts_)) {
    ++settled_interrupts_;
    wake_.notify_all();
  }
  bool settled = settled_interrupts_ == interrupt_count();
  auto now = std::chrono::steady_clock::now();
  if (settled || !is_running()) {
    stall_.reset();
  } else if (!stall_ || stall_->runs_ended != runs_ended_) {
    stall_ = {runs_ended_, now};
  } else if (now - stall_->since > kGrace) {
    cancelling_interrupts_ = settled_interrupts_ + 1;
    stop();
  }
  return settled;
}

// Under the mutex.
void Stream::stop() {
  if (!stopped_.exchange(true) && runs_begun_ != runs_ended_) backend_.abandon(stop_error());
}

void Stream::recover() {
  if (closed_) throw closed_error();
  backend_.drain();
  std::lock_guard lock(mutex_);
  if (closed_) throw closed_error();
  backend_.resume();
  stopped_ = false;
}

Error Stream::stop_error() const {
  if (closed_) return closed_error();
  return {ErrorCode::Cancelled,
          cat("device: Ctrl-C cancelled the computation of this result on ", backend_.info().kind)};
}

JointSubmission::JointSubmission(const std::vector<Stream*>& streams) {
  for (Stream* stream : streams) {
    std::unique_lock lock(stream->mutex_);
    stream->wait_for_room(lock);
  }
  joint_submission.lock();
  is_submitting_jointly = true;
}

JointSubmission::~JointSubmission() {
  is_submitting_jointly = false;
  joint_submission.unlock();
}

}  // namespace kermes::runtime
