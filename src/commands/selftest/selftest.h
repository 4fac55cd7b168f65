// The tests of `kermes selftest`, which try on a device all that Kermes asks of one.
#pragma once

#include <functional>
#include <optional>

#include "runtime/device.h"

namespace kermes::commands::selftest {

using DevicePtr = std::shared_ptr<runtime::Device>;

// Runs a test once, and says what differed. Runs with neighbouring numbers have different data, so
// that what one leaves in memory cannot pass for the result of the next.
using Trial = std::function<std::optional<std::string>(int run)>;

struct Test {
  std::string group, name;
  std::function<Trial()> prepare;  // Compiles, and works out the right results.
};

struct Setup {
  DevicePtr device, host;
  std::vector<DevicePtr> others;  // The rest of the cards, for copies between cards.
  bool is_quick = false;
};

std::vector<Test> all_tests(const Setup& setup);

struct Verdict {
  std::optional<std::string> failure;
  bool is_fatal = false;  // The device cannot be used any more.
  int runs = 0;
};

Verdict judge(const Test& test, bool is_quick);

}  // namespace kermes::commands::selftest
