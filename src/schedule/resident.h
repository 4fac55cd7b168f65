// Resident: a whole plan, loops and branches included, written out as the body of one kernel.
#pragma once

#include <span>

#include "plan/resident.h"
#include "schedule/elements.h"

namespace kermes::schedule {

class ResidentWriter {
 public:
  // Writes the loops of one fusion, for one group to run from start to end.
  using WriteFusion = std::function<void(const plan::Fusion&, const Arguments&)>;

  // `synchronise` makes what the group's threads have written visible to all of them. Without
  // it the group is one thread of the host, and a long plan is written as several functions.
  ResidentWriter(kernel::Builder& b, const plan::Fusion& fusion, const Arguments& arguments,
                 std::function<void()> synchronise = nullptr);

  // Whether a shared array holds one of the plan's buffers, and so outlasts the fusions that use
  // it.
  static bool is_buffer(const kernel::Array& array) { return array.name.starts_with("buffer"); }

  const plan::ResidentPlan& resident() const { return resident_; }
  void write(const Index& group, WriteFusion write_fusion);  // All of that group's items.

 private:
  void write_item(const Index& group, const Index& item);
  void write_with_pauses();
  void write(std::span<const plan::Step> steps);
  void write_in_line(std::span<const plan::Step> steps);
  void write(const plan::Launch& launch);
  void write(const plan::Copy& copy);
  void write(const plan::HostTransfer& transfer);
  void write(const plan::Exchange& exchange);
  void write(const plan::While& loop);
  void write(const plan::Case& choice);
  void write_branch(const plan::Case& choice, kernel::Value index, size_t first);
  void write_constants();
  void write_and_synchronise(const plan::Fusion& fusion,
                             const std::vector<plan::BufferId>& buffers);
  void synchronise() const;
  kernel::Value read_scalar(const kernel::ArrayRef& array);
  ir::Type type_of(plan::BufferId id) const;

  kernel::Builder& b_;
  plan::ResidentPlan resident_;
  std::function<void()> synchronise_;
  WriteFusion write_fusion_;
  Arguments arrays_;  // By plan::BufferId.
  Arguments workspaces_;
};

// The most elements that any value that a Resident works on has.
int64_t largest_value(const ir::Op& resident);

}  // namespace kermes::schedule
