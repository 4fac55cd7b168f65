#include "support/thread_pool.h"

#include <gtest/gtest.h>

#include <latch>

#include "thread_states.h"

namespace kermes {
namespace {

void expect_each_item_once(ThreadPool& pool, int64_t count) {
  std::vector<int> visits(count);
  std::vector<std::atomic<int>> running(pool.threads());
  pool.run(count, [&](int64_t begin, int64_t end, int thread) {
    EXPECT_EQ(running[thread]++, 0);
    for (int64_t i = begin; i < end; ++i) ++visits[i];
    --running[thread];
  });
  ASSERT_EQ(visits, std::vector<int>(count, 1));
}

TEST(ThreadPool, RunsEachItemOnce) {
  for (int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    for (int64_t count = 0; count < 600; ++count) expect_each_item_once(pool, count);
  }
}

TEST(ThreadPool, ServesSeveralCallersAtOnce) {
  ThreadPool pool(3);
  auto call = [&] {
    for (int round = 0; round < 1000; ++round) expect_each_item_once(pool, 50);
  };
  std::jthread first(call), second(call);
}

TEST(ThreadPool, WakesSleepingWorkers) {
  ThreadPool pool(3);
  wait_until_others_are_blocked();
  std::latch all(3);
  std::vector<int> threads(3);
  pool.run(3, [&](int64_t begin, int64_t /*end*/, int thread) {
    threads[begin] = thread;
    all.arrive_and_wait();
  });
  EXPECT_EQ(threads, (std::vector{0, 1, 2}));
}

TEST(RunJobs, RunsEachJobOnce) {
  std::vector<int> visits(100);
  run_jobs(100, [&](int64_t job) { ++visits[job]; });
  EXPECT_EQ(visits, std::vector<int>(100, 1));
}

TEST(RunJobs, ThrowsAJobsException) {
  EXPECT_THROW(run_jobs(8, [](int64_t job) { std::vector<int>(5).at(job) = 1; }),
               std::out_of_range);
}

}  // namespace
}  // namespace kermes
