// Sort, on every processor: a bitonic network over a tile of whole rows in shared memory. The unit
// of work is a pair of vectors, and the steps that stay within a pair are done in registers.
#pragma once

#include "schedule/elements.h"

namespace kermes::schedule {

class Sorter {
 public:
  // Runs a body for each of the tile's pairs, in any order, and then waits for all.
  using ForPairs = std::function<void(const std::function<void(const Index&)>&)>;

  // `lanes` and `tile` are powers of two, and the tile is at least a row and at least a pair.
  Sorter(kernel::Builder& b, Elements& elements, const ir::Op& sort, int lanes, int64_t tile);

  void write(const Index& first_pair, const ForPairs& for_pairs);

 private:
  struct Pair {
    kernel::Values low, high;  // A vector of each input.
  };

  void order(Pair& pair) const;
  Pair in_registers(Pair pair, const std::vector<int>& masks) const;
  void between_vectors(const Index& pair, kernel::Value distance, bool is_mirror) const;
  void merge(kernel::Value distance, const Index& steps, const ForPairs& for_pairs) const;

  Pair read(const Index& pair) const;
  void deliver(const Index& pair, const Pair& values) const;
  Pair load(const Index& low, const Index& high) const;
  void store(const Index& low, const Index& high, const Pair& pair) const;
  Index elements_of(const Index& vector) const { return vector * lanes_ + b_.lanes(lanes_); }

  kernel::Builder& b_;
  Elements& elements_;
  const ir::Op& sort_;
  int lanes_;
  int64_t tile_;
  std::vector<kernel::ArrayRef> arrays_;
};

}  // namespace kermes::schedule
