// What schedules ask about a fusion before they choose its loops.
#pragma once

#include "schedule/elements.h"

namespace kermes::schedule {

// The op that a fusion is anchored on, or the first of them. A Loop has none.
const ir::Op& anchor_of(const plan::Fusion& fusion);

// The Reduce ops of a RowReduction fusion, by the pass over the row that each can run in.
std::vector<std::vector<const ir::Op*>> row_passes(const plan::Fusion& fusion);

// Roughly how many simple instructions one element takes, from the loads to the stores.
int64_t cost_of(const plan::Fusion& fusion);

// A Reduce's inputs as [kept, reduced], whatever the order of their dimensions.
struct ReductionShape {
  explicit ReductionShape(const ir::Op& reduce);
  Index input_offset(const Index& kept_offset, const Index& reduced_offset) const;

  Dims kept, reduced;  // Sizes.

 private:
  Dims dims_, order_;
};

// How memory is walked as the indices of a loop nest advance. It is found by generating the
// nest's body once, into a kernel that is thrown away, and looking at the addresses.
class Probe {
 public:
  using Body = std::function<void(Elements&, const Indices&)>;
  // In `body`, the fusion's anchors have been bound to something.
  Probe(const plan::Fusion& fusion, Dims dims, const Body& body);

  // A dimension of the nest once neighbours that are one run in every array have been merged.
  struct Axis {
    int64_t size = 1;
    int scattered = 0;  // Accesses that a step along it moves by more than one element.
    int contiguous = 0;
    int irregular = 0;   // Those of the contiguous whose step is not the same everywhere.
    int64_t stride = 0;  // The largest step in memory; 0 if unknown.
  };
  // The axes that the dimensions in [first, last) come to. There is always at least one.
  std::vector<Axis> axes(size_t first, size_t last) const;
  std::vector<Axis> axes() const { return axes(0, dims_.size()); }

 private:
  Dims dims_;
  std::vector<std::vector<std::optional<int64_t>>> strides_;  // By dimension, then by access.
};

Dims sizes_of(const std::vector<Probe::Axis>& axes);

using Visit = std::function<void(Elements&, const Index& offset)>;

// The axes of a nest that visits each element of `dims`.
std::vector<Probe::Axis> nest_axes(const plan::Fusion& fusion, const Dims& dims,
                                   const Visit& visit);

// The axes within one row of a RowReduction fusion.
std::vector<Probe::Axis> row_axes(const plan::Fusion& fusion);

// The axes of a Reduction fusion's results, and of the terms of each.
struct ReductionAxes {
  std::vector<Probe::Axis> kept, reduced;
};
ReductionAxes reduction_axes(const plan::Fusion& fusion);

}  // namespace kermes::schedule
