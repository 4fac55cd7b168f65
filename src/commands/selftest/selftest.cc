#include "commands/selftest/selftest.h"

#include <chrono>

#include "commands/selftest/groups.h"
#include "ir/type.h"

namespace kermes::commands::selftest {
namespace {

// A program's second run prepares its batches, and the third replays them.
constexpr int kFewestRuns = 3;
// A race may show only now and then, or once the card's clocks have risen.
constexpr std::chrono::milliseconds kRepeatFor{700};

}  // namespace

// Each group relies on those before it, so the first failure is the nearest to its cause.
std::vector<Test> all_tests(const Setup& setup) {
  std::vector<Test> tests;
  for (auto group : {transfer_tests, matrix_instruction_tests, kernel_tests, replay_tests}) {
    tests = ir::joined(std::move(tests), group(setup));
  }
  return tests;
}

Verdict judge(const Test& test, bool is_quick) {
  using Clock = std::chrono::steady_clock;
  Verdict verdict;
  try {
    Trial trial = test.prepare();
    Clock::time_point end = is_quick ? Clock::now() : Clock::now() + kRepeatFor;
    while (!verdict.failure && (verdict.runs < kFewestRuns || Clock::now() < end)) {
      verdict.failure = trial(verdict.runs++);
    }
  } catch (const Error& error) {
    verdict.failure = error.what();
    verdict.is_fatal =
        error.code() == ErrorCode::DeviceFault || error.code() == ErrorCode::DeadlineExceeded;
  }
  return verdict;
}

}  // namespace kermes::commands::selftest
