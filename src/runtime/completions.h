// The thread of a card's queue that waits for the card and then runs `when_done`'s callbacks.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace kermes::runtime {

// Runs jobs one at a time, in order. Safe to use from any thread.
class Completions {
 public:
  Completions();
  ~Completions();  // Runs those that are left.

  void add(std::function<void()> job);  // It must not throw.
  // Waits until every job has run and has been destroyed.
  void drain();

 private:
  void serve();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> jobs_;  // The one being run keeps its place at the front.
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace kermes::runtime
