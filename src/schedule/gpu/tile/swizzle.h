// Where the elements of a [row, k] matrix lie in shared memory, so that no two lanes that are
// served together meet in a bank, whether they read it or write it.
//
// Each bit of the row and of k becomes one bit of the offset. The lowest make a cell of 16 bytes
// along k, and those that tell the readers apart come next, so a wave reads consecutive cells.
// Any higher bit in which neighbouring writers differ also flips a bit that selects the bank.
#pragma once

#include "kernel/builder.h"
#include "kernel/matrix.h"

namespace kermes::schedule::gpu {

class Swizzle {
 public:
  // The threads that read whole cells, and those that write `write_bytes` each, are given by the
  // step that each bit of the thread's number takes.
  Swizzle(int rows, int depth, int element_bytes, const kernel::Steps& readers,
          const kernel::Steps& writers, int write_bytes);

  // A part of a place: the steps of the bits that are set in `number`.
  struct Digit {
    kernel::Steps steps;
    ir::Index number;
  };
  // The offsets of `lanes` elements along k, within one cell, from the sum of `digits`.
  ir::Index offset(kernel::Builder& b, const std::vector<Digit>& digits, int lanes) const;

 private:
  int flips(kernel::Step step) const;

  kernel::Steps order_;     // Each bit of a place,
  std::vector<int> flips_;  // and the bits of the offset that it flips.
};

}  // namespace kermes::schedule::gpu
