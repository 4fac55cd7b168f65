// Each group of roots as a region of its own, with the arrays that it reads and writes.
#pragma once

#include "plan/order.h"
#include "plan/resident.h"

namespace kermes::plan {

// One fusion, or one Control op. Inputs and outputs are values that have memory of their own.
struct Task {
  const ir::Op* control = nullptr;
  Fusion fusion;  // An Update's or Scatter's targets are its first inputs.
  ir::Values inputs, outputs;
  // For each input: it is read only where the outputs are being written, so it may be one of them.
  std::vector<bool> overwritable;
  std::vector<ir::Type> workspaces;  // Further arguments, whose contents matter to no other task.
  std::shared_ptr<const ResidentPlan> resident;
};

// In an order that they can run in.
std::vector<Task> make_tasks(const Unbarred& program, const Overwrites& overwrites,
                             const Options& options);

}  // namespace kermes::plan
