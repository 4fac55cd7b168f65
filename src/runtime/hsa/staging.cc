#include "runtime/hsa/staging.h"

#include <algorithm>
#include <cstring>

#include "runtime/hsa/peers.h"

namespace kermes::runtime::hsa {
namespace {

constexpr int64_t kPiece = 4 << 20;
constexpr int64_t kDirectPiece = 256 << 20;  // A timeout counts from the end of the last one.

}  // namespace

Staging::Staging(const Card& card, Queue& queue) : card_(card), queue_(queue) {
  for (Half& half : halves_) {
    KERMES_HSA(hsa_signal_create, 0, 0, nullptr, half.busy.receiver());
  }
}

Staging::~Staging() {
  if (!queue_.failed()) return;
  // An engine that was given up on may yet write to these.
  for (Half& half : halves_) {
    half.memory.leak();
    half.busy.leak();
  }
}

void Staging::read(void* to_host, const void* from, int64_t bytes) {
  auto request = [&](int64_t offset) {
    Half& half = half_for(offset);
    start(half, half.memory.get(), card_.host, static_cast<const char*>(from) + offset, card_.agent,
          std::min(kPiece, bytes - offset));
  };
  queue_.throw_if_failed();
  if (is_pinned_for(card_, to_host, bytes))
    return copy_directly(to_host, card_.host, from, card_.agent, bytes);
  for (Half& half : std::span(halves_).first(bytes > kPiece ? 2 : 1)) {
    if (half.memory.get()) continue;
    PoolMemory pinned;
    allocate_pinned(card_, kPiece, pinned);
    half.memory.swap(pinned);
  }
  request(0);
  for (int64_t offset = 0; offset < bytes; offset += kPiece) {
    if (offset + kPiece < bytes) request(offset + kPiece);
    Half& half = half_for(offset);
    finish(half);
    std::memcpy(static_cast<char*>(to_host) + offset, half.memory.get(),
                std::min(kPiece, bytes - offset));
  }
}

// ROCr gives the copy to an engine of the peer, which writes to this card without the peer's queue.
void Staging::fetch(void* to, const Card& peer, const void* from, int64_t bytes) {
  share_with(card_, from);
  share_with(peer, to);
  copy_directly(to, card_.agent, from, peer.agent, bytes);
}

void Staging::copy_directly(void* to, hsa_agent_t to_agent, const void* from,
                            hsa_agent_t from_agent, int64_t bytes) {
  Half& half = halves_.front();  // For its signal.
  finish(half);
  for (int64_t offset = 0; offset < bytes; offset += kDirectPiece) {
    start(half, static_cast<char*>(to) + offset, to_agent, static_cast<const char*>(from) + offset,
          from_agent, std::min(kDirectPiece, bytes - offset));
    finish(half);
  }
}

Staging::Half& Staging::half_for(int64_t offset) { return halves_[offset / kPiece % 2]; }

void Staging::start(Half& half, void* to, hsa_agent_t to_agent, const void* from,
                    hsa_agent_t from_agent, int64_t bytes) {
  library().hsa_signal_store_screlease(half.busy.get(), 1);
  hsa_status_t status = library().hsa_amd_memory_async_copy(to, to_agent, from, from_agent, bytes,
                                                            0, nullptr, half.busy.get());
  if (status == HSA_STATUS_SUCCESS) return;
  library().hsa_signal_store_screlease(half.busy.get(), 0);
  for (Half& other : halves_) finish(other);
  check(status, "hsa_amd_memory_async_copy");
}

void Staging::finish(Half& half) {
  if (queue_.wait(half.busy.get(), 0) < 0) {
    fail(ErrorCode::DeviceFault, "copy: the copy engine of ", card_.target, " reports a failure");
  }
}

}  // namespace kermes::runtime::hsa
