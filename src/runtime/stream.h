// A device's work, in order. A thread of its own feeds the back end, so that a caller does not wait
// for the device, even when a program's control flow does.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>

#include "runtime/event.h"

namespace kermes::runtime {

class Backend;
class Join;

// Safe to use from any thread. A stream that is still open when the process exits is closed then,
// before the libraries that its work needs are torn down.
class Stream {
 public:
  // Calls the back end's ordered functions. What it captures lives until the device has finished.
  using Work = std::function<void()>;

  // Brief work on the host is over sooner than another thread would wake.
  enum class Length { Brief, Long };

  explicit Stream(Backend& backend);
  ~Stream();

  // Runs `work` after all earlier work and after `inputs`, unless one of those has failed. Brief
  // work runs here and now if the device is the host and has nothing else to do. Blocks while the
  // caller is far ahead of the device.
  Event submit(std::vector<Event> inputs, Length length, Work work);

  // The same for a copy to or from elsewhere, which Ctrl-C never cancels. `work` must be
  // safe to run again, as it is retried if an interrupt stops the device under it.
  Event transfer(std::vector<Event> inputs, Length length, Work work);

  // Runs `action` when the device has finished all earlier work, whatever the outcome.
  Event after_all(std::function<void()> action);

  // An event of this stream, for work of its own that counts as done only with that of others. It
  // fails if the stream is closed first.
  Event join(const std::vector<Event>& parts);

  // Later work begins only when `event` is ready, whatever its outcome. It must be sure to be, even
  // if the device is closed.
  void hold_until(Event event);

  // Tasks are numbered from 1 as they are queued, and begin and finish in that order.
  int64_t submitted() const { return submitted_; }
  int64_t begun() const { return begun_; }
  int64_t finished() const { return finished_; }
  int64_t last_run() const { return last_run_; }

  // Whether the device has finished all its work. Another thread may give it more at any time.
  bool is_idle();

  // Fails the work that is left, and stops the device.
  void close();
  // For long work to call between its steps.
  void throw_if_stopped() const {
    if (stopped_) throw stop_error();
  }

  // After Ctrl-C, the runs that were submitted before it go on for as long as one of them ends
  // every few seconds, so that a program can still save what it has. Otherwise they are cancelled.
  // Later work is held back until then. Call this often, until it returns that no stream has such
  // runs.
  static bool settle_all_interrupts();

 private:
  friend class JointSubmission;

  struct Task {
    std::vector<Event> inputs;
    Work work;
    Event done;
    std::function<void()> cleanup;
    Event hold;
    bool is_run = false;
    int interrupts = 0;  // How often Ctrl-C had been pressed when it was submitted.
  };

  // Since when the count of runs that have ended has stood still.
  struct Stall {
    int64_t runs_ended;
    std::chrono::steady_clock::time_point since;
  };

  Event submit(Task task, Length length);
  void wait_for_room(std::unique_lock<std::mutex>& lock);
  Event enqueue(Task task, std::unique_lock<std::mutex> lock);
  void serve();
  bool may_begin(const Task& task) const;
  std::optional<Error> attempt(const Task& task);

  bool settle_interrupts();
  void stop();
  void recover();
  Error stop_error() const;

  Backend& backend_;
  const bool is_host_;
  std::mutex mutex_;
  std::mutex closing_;  // The process's exit and the device's last owner may both close it.
  std::condition_variable wake_, caught_up_;
  std::deque<Task> tasks_;
  std::deque<std::weak_ptr<Join>> joins_;
  bool running_ = false;  // Some thread is calling the back end.
  std::atomic<bool> closed_ = false;
  std::atomic<bool> stopped_ = false;  // For ever if closed, and else until the next task.
  std::atomic<int64_t> runs_begun_ = 0, runs_ended_ = 0;
  std::atomic<int64_t> submitted_ = 0, begun_ = 0, finished_ = 0, last_run_ = 0;
  int settled_interrupts_ = 0;
  // A run is cancelled if its Task::interrupts is below this: it was submitted before that Ctrl-C.
  std::atomic<int> cancelling_interrupts_ = 0;
  std::optional<Stall> stall_;
  std::thread worker_;  // Started by the first task that needs it.
};

// A process-wide lock, held while submitting a task that spans streams or whose input is another
// stream's. Two such tasks could deadlock if they were in one order on one stream and in the
// opposite order on another.
class JointSubmission {
 public:
  // Waits for room in the streams first, since the callbacks that make room may need the lock too.
  explicit JointSubmission(const std::vector<Stream*>& streams);
  JointSubmission(const JointSubmission&) = delete;
  ~JointSubmission();
};

}  // namespace kermes::runtime
