// Copies that ROCr gives to a card's copy engines (SDMA), and that the host does not wait for. It
// has an engine for each direction over PCIe, and on Instinct cards takes another for each peer.
#pragma once

#include "runtime/hsa/staging.h"

namespace kermes::runtime::hsa {

// As in CopyQueues.
class Engines {
 public:
  Engines(const Card& card, Queue& queue) : card_(card), queue_(queue), staging_(card, queue) {}
  ~Engines();

  // Pinned memory is read where it is, so its owner must keep it until the queue has gone past.
  void upload(void* to, const void* from_host, int64_t bytes, const SignalPtr& after);
  SignalPtr fetch(void* to, const Card& peer, const void* from, int64_t bytes,
                  const Signals& after);
  void download(void* to_host, const void* from, int64_t bytes, Event::Callback callback);
  void drain() { downloads_.drain(); }

 private:
  // Uploads go round a ring of these. One is filled again when its copies have finished.
  struct Section {
    PoolMemory memory;  // Pinned when it is first needed.
    int64_t used = 0;
    Signals copies;
  };

  Section& section_for(int64_t bytes);

  const Card& card_;
  Queue& queue_;
  FlagPool upload_flags_{FlagPool::Waiter::Host}, direct_flags_{FlagPool::Waiter::Cards};
  std::array<Section, 8> ring_;
  size_t section_ = 0;
  Staging staging_;        // For the thread of `downloads_`,
  Completions downloads_;  // which is last, since its jobs use the rest.
};

}  // namespace kermes::runtime::hsa
