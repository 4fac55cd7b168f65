#include "support/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <system_error>

#include "support/float_modes.h"
#include "support/processors.h"

namespace kermes {
namespace {

// Long enough to bridge the gap between two calls from Python, since waking costs tens of
// microseconds.
constexpr std::chrono::microseconds kSpinTime{200};

// More claims balance the threads better, and each costs an atomic instruction.
constexpr int64_t kClaimsPerShare = 16;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

uint32_t await_change(const std::atomic<uint32_t>& word, uint32_t old) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point deadline = Clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 128; ++i) {
      if (uint32_t value = word.load(std::memory_order_acquire); value != old) return value;
      relax();
    }
    sched_yield();  // The thread that we wait for may want this very core.
  } while (Clock::now() < deadline);
  word.wait(old);
  return word.load();
}

// Fewer than `count`, if the system has no more to give: the caller can do all the work itself.
std::vector<std::thread> start_threads(int64_t count, const std::function<void(int)>& main) {
  std::vector<std::thread> threads;
  for (int i = 0; i < count; ++i) {
    try {
      threads.emplace_back(main, i);
    } catch (const std::system_error&) {
      break;
    }
  }
  return threads;
}

}  // namespace

ThreadPool::ThreadPool(int threads) : shares_(threads) {
  workers_ = start_threads(threads - 1, [this](int worker) { serve(worker + 1); });
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  ++generation_;
  generation_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run(int64_t count, Body body, const void* context) {
  int participants = static_cast<int>(std::min<int64_t>(threads(), count));
  if (participants <= 1 || busy_.exchange(true, std::memory_order_acquire)) {
    body(context, 0, count, 0);
    return;
  }
  for (int i = 0; i < participants; ++i) {
    shares_[i].next.store(count * i / participants, std::memory_order_relaxed);
    shares_[i].end = count * (i + 1) / participants;
  }
  participants_.store(participants, std::memory_order_relaxed);
  body_ = body;
  context_ = context;
  grain_ = std::max<int64_t>(1, count / (participants * kClaimsPerShare));
  entered_.store(kOpen, std::memory_order_release);
  ++generation_;
  generation_.notify_all();

  work(0);
  uint32_t inside = entered_.fetch_and(~kOpen) & ~kOpen;
  while (inside != 0) inside = await_change(entered_, inside);
  busy_.store(false, std::memory_order_release);
}

void ThreadPool::serve(int thread) {
  pthread_setname_np(pthread_self(), "kermes-pool");
  DefaultFloatModes modes;
  for (uint32_t seen = 0;;) {
    seen = await_change(generation_, seen);
    if (stopping_) return;
    if (thread >= participants_.load(std::memory_order_relaxed) || !enter()) continue;
    work(thread);
    if (entered_.fetch_sub(1) == 1) entered_.notify_one();
  }
}

bool ThreadPool::enter() {
  for (uint32_t state = kOpen; state & kOpen;) {
    if (entered_.compare_exchange_weak(state, state + 1)) return true;
  }
  return false;
}

void ThreadPool::work(int thread) {
  int participants = participants_.load(std::memory_order_relaxed);
  for (int i = 0; i < participants; ++i) {
    Share& share = shares_[(thread + i) % participants];
    while (share.next.load(std::memory_order_relaxed) < share.end) {
      int64_t begin = share.next.fetch_add(grain_, std::memory_order_relaxed);
      if (begin < share.end) body_(context_, begin, std::min(begin + grain_, share.end), thread);
    }
  }
}

void run_jobs(int64_t count, const std::function<void(int64_t)>& job) {
  std::atomic<int64_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  auto work = [&](int /*thread*/) {
    try {
      for (int64_t i = next++; i < count && !failed; i = next++) job(i);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };
  std::vector<std::thread> helpers =
      start_threads(std::min<int64_t>(count, usable_processors()) - 1, work);
  work(0);
  for (std::thread& helper : helpers) helper.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace kermes
