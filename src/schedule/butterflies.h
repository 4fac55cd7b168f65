// Fourier, on every processor: Stockham's passes over a tile of signals, to and fro between two
// buffers in shared memory. Signals lie side by side, so that all do the same thing at once.
#pragma once

#include <array>

#include "schedule/elements.h"

namespace kermes::schedule {

class Butterflies {
 public:
  // Runs a body for each of `count` items and each signal or vector of signals, and waits for all.
  using ForItems = std::function<void(
      int64_t count, const std::function<void(const Index& item, const Index& signal)>&)>;
  // Real and imaginary parts. Point i of a signal is at i * signals + signal.
  using Buffer = std::array<kernel::ArrayRef, 2>;

  // Each buffer has room for `points` of each signal, which is at least their length.
  Butterflies(kernel::Builder& b, Elements& elements, const ir::Op& op, int signals,
              int64_t points);

  // Between the op's operands or results, at `offset`, and a buffer, at `slot`.
  void read(const Index& offset, const Buffer& to, const Index& slot) const;
  void deliver(const Buffer& from, const Index& slot, const Index& offset) const;

  void transform(const ForItems& for_items);

  Buffer current, spare;  // The first holds the signals, before the transform and after it.

 private:
  kernel::Builder& b_;
  Elements& elements_;
  const ir::Op& op_;
  int signals_;
};

}  // namespace kermes::schedule
