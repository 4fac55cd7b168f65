// Copies between a card and ordinary host memory. Only a copy of pinned memory is sure to be
// asynchronous, so the bytes pass through a ring of pinned sections.
#pragma once

#include <array>

#include "runtime/cuda/queue.h"

namespace kermes::runtime::cuda {

// For the thread that feeds the queue.
class Staging {
 public:
  explicit Staging(Queue& queue);

  // It waits for the card only when the ring is full.
  void write(void* to, const void* from_host, int64_t bytes);
  void read(void* to_host, const void* from, int64_t bytes);

 private:
  static constexpr int kSections = 4;
  static constexpr int64_t kSectionBytes = 2 << 20;

  char* reserve(int64_t bytes);

  Queue& queue_;
  Owned<void*, &Library::cuMemFreeHost> memory_;
  std::array<Queue::Marker, kSections> last_uses_;
  int section_ = 0;
  int64_t section_used_ = 0;
};

}  // namespace kermes::runtime::cuda
