// The control flow of a kernel that can pause: see plan/resident.h.
//
// The kernel IR has no jump, so one variable steers it. At 0 the steps run. At -p the kernel has
// paused at point p, and all that follows is skipped. At p it is on its way back there: it skips
// the steps ahead of that point, and enters the loops and branches around it without asking.
#pragma once

#include <span>

#include "kernel/builder.h"
#include "plan/plan.h"

namespace kermes::schedule {

class Pauses {
 public:
  struct Writer {
    std::function<void(std::span<const plan::Step>)> write;  // Steps that have no pause.
    std::function<kernel::Value(plan::BufferId)> read;       // A scalar, in every thread.
  };

  // `point` is where the last launch paused, or 0.
  Pauses(kernel::Builder& b, const plan::Plan& plan, kernel::Value point, Writer writer);

  void write(std::span<const plan::Step> steps);

  kernel::Value is_running();
  kernel::Value has_paused();
  kernel::Value point();  // Once it has paused.

 private:
  void write_loop(const plan::While& loop);
  void write_choice(const plan::Case& choice);
  kernel::Value is_below(int64_t point);
  kernel::Value number(int64_t value);

  kernel::Builder& b_;
  const plan::Plan& plan_;
  Writer writer_;
  kernel::Value state_, steps_left_;  // Variables.
  int64_t next_point_ = 1;
};

}  // namespace kermes::schedule
