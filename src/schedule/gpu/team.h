// A team is the threads that share the terms of one result: one thread, part of a wave, a wave or
// a workgroup. Its members never part ways, so they may always shuffle and wait for each other.
#pragma once

#include "schedule/gpu/context.h"

namespace kermes::schedule::gpu {

class Team {
 public:
  // Both are powers of two.
  struct Shape {
    int size = 1;
    int stride = 1;  // Between the members' thread ids. The threads between are other teams'.
  };

  // Runs `body` with one team for each of `count` items.
  static void for_each(Context& c, int64_t count, Shape shape,
                       const std::function<void(const Team&, const Index& item)>& body);

  // Deals [0, count) out to the members. Up to `unroll` turns are straight-line code, so their
  // loads are in flight together; if that is all, a later call finds the elements in registers.
  // In a last short turn, members beyond the edge keep in step, but read nothing. `end_trip`
  // follows each `unroll` turns.
  using Take = std::function<void(const Index& item, kernel::Value is_real)>;
  void share(int64_t count, int unroll, const Take& body,
             const std::function<void()>& end_trip = nullptr) const;
  int64_t turns(int64_t count) const;

  // Combines the members' values of a Reduce. Every member gets the very same result.
  kernel::Values combine(const ir::Op& reduce, kernel::Values values) const;

  // For a Scan, in a team whose members are neighbours: the values of the members before this one,
  // combined, and those of all.
  struct Scanned {
    kernel::Values before, total;
  };
  Scanned scan(const ir::Op& scan, kernel::Values values) const;

  // Conditions for storing: that the team is not a spare one beyond the last item, and that this
  // thread is also its first member.
  kernel::Value is_real() const { return is_real_; }
  kernel::Value is_leader() const;

 private:
  Team(Context& c, Shape shape, const Index& thread, kernel::Value is_real);
  kernel::Values combine_in_wave(const ir::Op& reduce, kernel::Values values, int members) const;
  // Passes each wave's values through shared memory. Returns a way to read those of any.
  std::function<kernel::Values(const Index& wave)> store_to_shared(const kernel::Values& values,
                                                                   int in_wave) const;
  kernel::Values select(kernel::Value condition, kernel::Values if_true,
                        const kernel::Values& if_false) const;
  kernel::Values exchange(kernel::Values values, int distance) const;

  Context& c_;
  Shape shape_;
  Index thread_, member_;
  kernel::Value is_real_;
};

}  // namespace kermes::schedule::gpu
