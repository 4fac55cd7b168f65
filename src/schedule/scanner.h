// The parts of a Scan that are the same on every processor.
#pragma once

#include "schedule/elements.h"

namespace kermes::schedule {

class Scanner {
 public:
  Scanner(kernel::Builder& b, Elements& elements, const ir::Op& scan);

  // The offset of `count` elements along the scanned axis, once `done` have gone before them.
  Index offset(const Index& outer, const Index& done, int count = 1) const;

  // Takes in the terms at `offset`, a different scan's in each lane, and stores the results.
  kernel::Values advance(const kernel::Values& carries, const Index& offset) const;

  // The scan of a vector of terms by itself, and the total of that.
  kernel::Values within_vector(const Index& offset) const;
  kernel::Values total(const kernel::Values& scanned) const;
  // Combines what came before with those, and stores the results.
  kernel::Values finish(const kernel::Values& carries, const kernel::Values& scanned,
                        const Index& offset) const;

  // Variables that begin as the initial values.
  kernel::Values carries(int lanes = 1) const;
  kernel::Values get(const kernel::Values& variables) const;
  void set(const kernel::Values& variables, const kernel::Values& values) const;

  const int64_t outer, length, inner;

 private:
  kernel::Builder& b_;
  Elements& elements_;
  const ir::Op& scan_;
  bool is_reversed_;
};

}  // namespace kermes::schedule
