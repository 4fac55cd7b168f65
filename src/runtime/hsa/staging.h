// Copies by the copy engines that the host waits for. The engines reach only pinned memory of the
// host's, and the host may not reach the card's at all, so those bytes pass through two pinned
// halves: the host works on one while an engine works on the other. Bytes from a peer, or for
// memory that is pinned already, go straight there.
#pragma once

#include "runtime/hsa/queue.h"

namespace kermes::runtime::hsa {

// For one thread at a time. A copy is complete when its call returns. It waits for no kernel, so
// those that use its bytes must have finished, and have released them at system scope.
class Staging {
 public:
  Staging(const Card& card, Queue& queue);
  ~Staging();

  void read(void* to_host, const void* from, int64_t bytes);
  void fetch(void* to, const Card& peer, const void* from, int64_t bytes);

 private:
  struct Half {
    PoolMemory memory;  // Pinned when it is first needed.
    Signal busy;
  };

  Half& half_for(int64_t offset);
  void start(Half& half, void* to, hsa_agent_t to_agent, const void* from, hsa_agent_t from_agent,
             int64_t bytes);
  void copy_directly(void* to, hsa_agent_t to_agent, const void* from, hsa_agent_t from_agent,
                     int64_t bytes);
  void finish(Half& half);

  const Card& card_;
  Queue& queue_;
  std::array<Half, 2> halves_;
};

}  // namespace kermes::runtime::hsa
