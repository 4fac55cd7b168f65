// Waits for states of this process's threads that no interface reports. Each wait takes longer
// under load, where a sleep would end too early.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>

namespace kermes {

struct ThreadState {
  std::string name;
  bool is_blocked = true;  // One that only waits for a processor is not.
  int64_t times_blocked = 0;
};

// By their ids.
inline std::map<std::string, ThreadState> other_threads() {
  std::map<std::string, ThreadState> threads;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    ThreadState& thread = threads[task.path().filename()];
    std::ifstream status(task.path() / "status");
    for (std::string key, value; status >> key && std::getline(status >> std::ws, value);) {
      if (key == "Name:") thread.name = value;
      if (key == "State:") thread.is_blocked = value.starts_with('S');
      if (key == "voluntary_ctxt_switches:") thread.times_blocked = std::stoll(value);
    }
  }
  threads.erase(std::to_string(syscall(SYS_gettid)));
  return threads;
}

template <typename Condition>
void wait_until(const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(10);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline)
      throw std::runtime_error("the condition never came to hold");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

// Until no other thread can go on. One look could miss work that changes hands.
inline void wait_until_others_are_blocked() {
  constexpr int kLooks = 3;
  wait_until([] {
    for (int look = 0; look < kLooks; ++look) {
      if (!std::ranges::all_of(other_threads(), [](auto& t) { return t.second.is_blocked; }))
        return false;
    }
    return true;
  });
}

}  // namespace kermes
