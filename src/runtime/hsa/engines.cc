#include "runtime/hsa/engines.h"

#include <algorithm>
#include <cstring>

#include "runtime/hsa/peers.h"
#include "support/arithmetic.h"

namespace kermes::runtime::hsa {
namespace {

constexpr int64_t kSectionBytes = 4 << 20, kAlignment = 256;
constexpr size_t kCopiesInSection = 32;  // Each holds one of the driver's events.

bool are_given(const Signals& signals) {
  return std::ranges::all_of(signals, [](const SignalPtr& x) { return Flag::of(x).is_given(); });
}

SignalPtr start(FlagPool& flags, void* to, hsa_agent_t to_agent, const void* from,
                hsa_agent_t from_agent, int64_t bytes, const Signals& after) {
  std::shared_ptr<Flag> done = flags.take();
  std::vector<hsa_signal_t> handles;
  for (const SignalPtr& signal : after) {
    if (!signal || Flag::of(signal).is_given()) continue;
    done->after.push_back(signal);
    handles.push_back(Flag::of(signal).handle.get());
  }
  hsa_status_t status = library().hsa_amd_memory_async_copy(
      to, to_agent, from, from_agent, bytes, handles.size(),
      handles.empty() ? nullptr : handles.data(), done->handle.get());
  if (status != HSA_STATUS_SUCCESS) done->give();
  check(status, "hsa_amd_memory_async_copy");
  return done;
}

}  // namespace

// An engine that was given up on may yet read its section.
Engines::~Engines() {
  for (Section& section : ring_) {
    if (!are_given(section.copies)) section.memory.leak();
  }
}

Engines::Section& Engines::section_for(int64_t bytes) {
  auto is_full = [&](const Section& section) {
    return section.used + bytes > kSectionBytes || section.copies.size() == kCopiesInSection;
  };
  // Staying where it is, a program that uploads little pins little.
  if (is_full(ring_[section_]) && !are_given(ring_[section_].copies))
    section_ = (section_ + 1) % ring_.size();
  Section& section = ring_[section_];
  if (is_full(section)) {
    for (const SignalPtr& copy : section.copies) queue_.wait(Flag::of(copy));
    section.copies.clear();
    section.used = 0;
  }
  if (!section.memory.get()) {
    PoolMemory pinned;
    allocate_pinned(card_, kSectionBytes, pinned);
    section.memory.swap(pinned);
  }
  return section;
}

void Engines::upload(void* to, const void* from_host, int64_t bytes, const SignalPtr& after) {
  queue_.throw_if_stopped();
  if (is_pinned_for(card_, from_host, bytes)) {
    SignalPtr copied = start(direct_flags_, to, card_.agent, from_host, card_.host, bytes, {after});
    queue_.await({&copied, 1});
    return queue_.throw_if_stopped();
  }
  for (int64_t offset = 0; offset < bytes; offset += kSectionBytes) {
    int64_t piece = std::min(kSectionBytes, bytes - offset);
    Section& section = section_for(piece);
    char* pinned = static_cast<char*>(section.memory.get()) + section.used;
    std::memcpy(pinned, static_cast<const char*>(from_host) + offset, piece);
    SignalPtr copied = start(upload_flags_, static_cast<char*>(to) + offset, card_.agent, pinned,
                             card_.host, piece, {after});
    section.used = round_up(section.used + piece, kAlignment);
    section.copies.push_back(copied);
    queue_.await({&copied, 1});
  }
  // If kernels were abandoned meanwhile, the caller may have taken them for finished.
  queue_.throw_if_stopped();
}

// ROCr gives the copy to an engine of the peer, which writes to this card without the peer's queue.
SignalPtr Engines::fetch(void* to, const Card& peer, const void* from, int64_t bytes,
                         const Signals& after) {
  share_with(card_, from);
  share_with(peer, to);
  return start(direct_flags_, to, card_.agent, from, peer.agent, bytes, after);
}

void Engines::download(void* to_host, const void* from, int64_t bytes, Event::Callback callback) {
  downloads_.add([=, this, callback = std::move(callback)] {
    std::optional<Error> failure;
    try {
      staging_.read(to_host, from, bytes);
    } catch (const Error& error) {
      failure = error;
    }
    callback(failure ? &*failure : nullptr);
  });
}

}  // namespace kermes::runtime::hsa
