// The book-keeping of the caching allocator: segments of address space, cut into blocks by best
// fit, whose free neighbours are joined again. It touches no memory, and is not thread-safe.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

namespace kermes::runtime {

struct Segment {
  uintptr_t address = 0;
  int64_t bytes = 0;
};

class BlockCache {
 public:
  void add(Segment segment);
  // A block remembers when any of it was last put back, by a clock of the caller's. Only a few
  // blocks are tried for one that has been free since `free_since`.
  std::optional<uintptr_t> take(int64_t bytes, int64_t free_since = INT64_MAX);
  int64_t last_use(uintptr_t address) const { return blocks_.at(address).last_use; }
  void put_back(uintptr_t address, int64_t now = 0);
  // Removes the segments of which nothing is taken.
  std::vector<Segment> remove_unused();

 private:
  struct Block {
    int64_t bytes = 0;
    bool is_free = false;
    bool starts_segment = false;
    int64_t last_use = 0;
  };
  using Blocks = std::map<uintptr_t, Block>;

  bool join_with_next(Blocks::iterator block);

  Blocks blocks_;
  std::set<std::pair<int64_t, uintptr_t>> free_by_size_;
};

}  // namespace kermes::runtime
