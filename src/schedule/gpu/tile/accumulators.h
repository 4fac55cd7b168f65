// A tile of a product while it is being summed, in the registers of a workgroup's threads.
#pragma once

#include "schedule/gpu/tile/panel.h"

namespace kermes::schedule::gpu {

class Accumulators {
 public:
  // They start at zero.
  Accumulators(kernel::Builder& b, const Tiling& tiling, const Index& thread);

  void add_product(const Fragments& left, const Fragments& right);

  kernel::Values variables() const;
  // The variable with this thread's elements of one of its wave's fragments,
  kernel::Value variable(int row, int column) const { return variables_[row][column]; }
  // and the place in the tile of one of those elements.
  kernel::Layout::Place place(const Index& row, int column, int element) const;

  // Visits all of this thread's sums, as vectors of Tiling::columns.interleave columns, and leaves
  // them arbitrary. Unless `unrolled`, `visit` is written for one row of fragments only.
  using Visit = std::function<void(const kernel::Layout::Place& first, kernel::Value sums)>;
  void drain(bool unrolled, const Visit& visit);

 private:
  void visit_row(const kernel::Values& variables, const Index& row, const Visit& visit);

  kernel::Builder& b_;
  const Tiling& t_;
  Index wave_, lane_;
  std::vector<kernel::Values> variables_;
};

}  // namespace kermes::schedule::gpu
