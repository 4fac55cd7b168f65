// The expensive functions that several passes over a row need, such as a softmax's exponentials.
// The first of those passes keeps them in scratch memory for the others.
#pragma once

#include "schedule/host/loops.h"

namespace kermes::schedule::host {

class RowCache {
 public:
  explicit RowCache(Context& c);

  // To be called before each use of the elements at `column`. The passes are those of row_passes,
  // and then the one that stores the results.
  void visit(size_t pass, const Index& row, const Index& column);

 private:
  struct Kept {
    ir::Value value;
    size_t first_pass;
    kernel::ArrayRef array;
  };

  Context& c_;
  std::vector<Kept> kept_;  // Each before those that are computed from it.
};

}  // namespace kermes::schedule::host
