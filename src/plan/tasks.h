// The second half of fusion: roots that can share a loop nest are put in one kernel.
#pragma once

#include "plan/barriers.h"
#include "plan/plan.h"

namespace kermes::plan {

// One fusion, or one Control op. Inputs and outputs are values that have memory of their own.
struct Task {
  const ir::Op* control = nullptr;
  Fusion fusion;  // An Update's or Scatter's targets are its first inputs.
  ir::Values inputs, outputs;
  // For each input: it is read only where the outputs are being written, so it may be one of them.
  std::vector<bool> overwritable;
  std::vector<ir::Type> workspaces;  // Further arguments, whose contents matter to no other task.
};

// Whether a root needs no task, because its bytes are known.
bool is_preloaded(const ir::Op& op);

// In an order that they can run in.
std::vector<Task> make_tasks(const Unbarred& program, Options options);

}  // namespace kermes::plan
