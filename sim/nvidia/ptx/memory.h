// A card's memory and a block's, both stricter than the real ones.
#pragma once

#include <map>
#include <memory>
#include <span>

#include "ptx/program.h"

namespace ptx {

// What stops a kernel.
struct Fault : std::runtime_error {
  enum class Cause { Address, Alignment, Other };
  Fault(Cause cause, const std::string& what) : runtime_error(what), cause(cause) {}
  Cause cause;
};

// Its addresses are not the host's, allocations have gaps between them, and fresh bytes are 0xff.
class GlobalMemory {
 public:
  Word allocate(size_t bytes);
  bool free(Word address);
  bool holds(Word address, size_t bytes) const;
  size_t bytes_in_use() const;

  // With unified addressing, kernels reach the host's pinned memory at the host's own address.
  void map_host(void* address, size_t bytes) {
    pinned_[reinterpret_cast<Word>(address)] = {static_cast<uint8_t*>(address), bytes};
  }
  void unmap_host(void* address) { pinned_.erase(reinterpret_cast<Word>(address)); }

  void read(Word address, void* to, size_t bytes) const;
  void write(Word address, const void* from, size_t bytes);

 private:
  struct Allocation {
    size_t bytes;
    // Inverted, so that pages which the system has not yet provided read as 0xff.
    std::unique_ptr<uint8_t, void (*)(void*)> contents;
  };

  uint8_t* find(Word address, size_t bytes) const;  // Null if they are not all in one allocation.
  uint8_t* at(Word address, size_t bytes) const;

  uint8_t* on_host(Word address, size_t bytes) const;  // Null unless they are all pinned.

  std::map<Word, Allocation> allocations_;
  std::map<Word, std::span<uint8_t>> pinned_;
  static inline Word next_ = Word{0xc0de} << 48;  // All cards share one space of addresses.
};

// It is a fault to read what was not written, or to share a byte with another thread, unless both
// only read it, both write the same value, or a barrier lies between them.
class SharedMemory {
 public:
  explicit SharedMemory(size_t bytes) : cells_(bytes) {}

  static constexpr int kAtomically = -1;  // In place of a thread, for an access that cannot race.

  void read(int thread, Word address, void* to, size_t bytes);
  void write(int thread, Word address, const void* from, size_t bytes);
  // For a copy in the background: the bytes may not be touched until `finish_copy`.
  void start_copy(int thread, Word address, size_t bytes);
  void finish_copy(int thread, Word address, const void* from, size_t bytes);
  void pass_barrier() { ++now_; }

 private:
  static constexpr int kSeveral = -2;

  struct Cell {
    uint32_t written_at = 0, read_at = 0;
    int16_t writer = 0, reader = 0;
    uint8_t value = 0;
    bool is_arriving = false;
  };

  Cell* at(Word address, size_t bytes);
  void check_write(int thread, const Cell& cell, bool changes) const;

  std::vector<Cell> cells_;
  uint32_t now_ = 1;  // Counts barriers.
};

}  // namespace ptx
