// Whether a program will fit, and where its time will go. It needs no device and no machine code.
#pragma once

#include <optional>

#include "cost/model.h"
#include "plan/plan.h"

namespace kermes::compiler {

// One kernel, or all the copies of one size.
struct Item {
  std::optional<int> fusion;
  int64_t launches = 0;
  // The rest is for one launch. The last two are empty on the host.
  double flops = 0, bytes = 0;
  std::optional<cost::Work> work;
  std::optional<cost::Estimate> estimate;
};

struct Explanation {
  std::vector<Item> items;
  int64_t launches = 0;
  double flops = 0, bytes = 0;
  std::optional<double> seconds;
  // If so, a loop counts as one trip, and every branch as taken.
  bool depends_on_data = false;
  bool communicates = false;  // With the host or other devices, which is not counted.
  bool is_endless = false;    // If so, loops count only their first 2^40 trips.
};

Explanation explain(const plan::Plan& plan, const kernel::Gpu* gpu);  // Null for the host.

}  // namespace kermes::compiler
