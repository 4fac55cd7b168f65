// Device memory in stream order. A block may be released as soon as the last work that uses it has
// been submitted: whoever gets it next can only submit later work. Memory goes back to the device
// only after the stream has caught up.
#pragma once

#include <mutex>
#include <set>

#include "runtime/event.h"
#include "runtime/memory/block_cache.h"
#include "runtime/memory/memory_stats.h"
#include "support/options.h"

namespace kermes::runtime {

class Backend;
class Stream;

// Safe to use from any thread but the stream's own, on which only `release` is.
class Allocator {
 public:
  static constexpr int64_t kLargestSmall = 512 << 10;

  struct Block {
    void* address = nullptr;  // Null for 0 bytes.
    int64_t last_use = 0;     // It is free once the stream has finished the task of this number.
  };

  Allocator(Backend& backend, Stream& stream, const Options& options);
  ~Allocator();  // The stream must be closed, and every block released.

  // Prefers a block that no task after `free_since` has used, and grows the cache for one while the
  // device has plenty of room. Throws ResourceExhausted.
  Block allocate(int64_t bytes, int64_t free_since = INT64_MAX);
  void release(void* address, int64_t bytes);
  // Gives what is cached back to the device, for those who take memory from it directly.
  void trim();

  // Whether each block ends where its mapping does, so that an overrun faults.
  bool isolates() const { return isolates_; }
  MemoryStats stats() const;
  void reset_peak();
  // In place of the options' fraction of the device. Call it before anything is allocated.
  void set_limit(int64_t bytes);

 private:
  std::optional<uintptr_t> try_allocate(int64_t bytes, int64_t free_since);
  std::optional<uintptr_t> allocate_isolated(int64_t bytes);
  std::optional<uintptr_t> allocate_cached(int64_t bytes, int64_t free_since);
  void preallocate();
  BlockCache& cache_for(int64_t bytes);
  int64_t isolated_bytes(int64_t bytes) const;

  std::optional<Segment> reserve(int64_t bytes);
  std::vector<Segment> remove_unused();
  Event give_back(std::vector<Segment> segments);
  std::string largest_blocks() const;
  [[noreturn]] void throw_exhausted(int64_t bytes) const;

  Backend& backend_;
  Stream& stream_;
  const bool isolates_;
  bool preallocated_ = false;
  mutable std::mutex mutex_;
  // Apart, so that a small and lasting buffer does not hold on to a large segment.
  BlockCache small_, large_;
  MemoryStats stats_;
  std::multiset<int64_t> large_in_use_;  // Their sizes.
};

}  // namespace kermes::runtime
