#include "runtime/cuda/staging.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "support/arithmetic.h"

namespace kermes::runtime::cuda {

Staging::Staging(Queue& queue) : queue_(queue), memory_(queue.context()) {
  KERMES_CUDA(queue_.context(), cuMemHostAlloc, memory_.receiver(), kSections * kSectionBytes, 0);
}

char* Staging::reserve(int64_t bytes) {
  constexpr int64_t kAlignment = 256;
  if (section_used_ + bytes > kSectionBytes) {
    last_uses_[section_] = queue_.mark();
    int next = (section_ + 1) % kSections;
    queue_.wait(last_uses_[next]);
    section_ = next;
    section_used_ = 0;
  }
  int64_t offset = std::exchange(section_used_, round_up(section_used_ + bytes, kAlignment));
  return static_cast<char*>(memory_.get()) + section_ * kSectionBytes + offset;
}

void Staging::write(void* to, const void* from_host, int64_t bytes) {
  for (int64_t offset = 0; offset < bytes; offset += kSectionBytes) {
    int64_t piece = std::min(kSectionBytes, bytes - offset);
    char* pinned = reserve(piece);
    std::memcpy(pinned, static_cast<const char*>(from_host) + offset, piece);
    queue_.submit([&](CUstream stream) {
      KERMES_CUDA(queue_.context(), cuMemcpyHtoDAsync, on_card(to) + offset, pinned, piece, stream);
    });
  }
}

// The card fetches the next piece while the host takes this one.
void Staging::read(void* to_host, const void* from, int64_t bytes) {
  struct Piece {
    char* pinned;
    int64_t bytes;
    Queue::Marker fetched;
  };
  auto fetch = [&](int64_t offset) -> Piece {
    int64_t piece = std::min(kSectionBytes, bytes - offset);
    char* pinned = reserve(piece);
    queue_.submit([&](CUstream stream) {
      KERMES_CUDA(queue_.context(), cuMemcpyDtoHAsync, pinned, on_card(from) + offset, piece,
                  stream);
    });
    return {pinned, piece, queue_.mark()};
  };
  Piece next = fetch(0);
  for (int64_t offset = 0; offset < bytes; offset += kSectionBytes) {
    Piece piece = next;
    if (offset + kSectionBytes < bytes) next = fetch(offset + kSectionBytes);
    queue_.wait(piece.fetched);
    std::memcpy(static_cast<char*>(to_host) + offset, piece.pinned, piece.bytes);
  }
}

}  // namespace kermes::runtime::cuda
