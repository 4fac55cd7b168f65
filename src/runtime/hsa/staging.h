// Copies by the copy engines. They reach only pinned memory of the host's, and the host may not
// reach the card's at all, so those bytes pass through two pinned halves: the host works on one
// while an engine works on the other. Bytes from a peer come straight from its memory.
#pragma once

#include "runtime/hsa/queue.h"

namespace kermes::runtime::hsa {

// For the thread that feeds the queue. A copy follows the queue's kernels, and is complete when its
// call returns.
class Staging {
 public:
  Staging(const Card& card, Queue& queue);
  ~Staging();

  void write(void* to, const void* from_host, int64_t bytes);
  void read(void* to_host, const void* from, int64_t bytes);
  // The peer's queue must have released the bytes at system scope.
  void fetch(void* to, const Card& peer, const void* from, int64_t bytes);

 private:
  struct Half {
    PoolMemory memory;
    Signal busy;
  };

  Half& half_for(int64_t offset);
  void start(Half& half, void* to, hsa_agent_t to_agent, const void* from, hsa_agent_t from_agent,
             int64_t bytes);
  void finish(Half& half);

  const Card& card_;
  Queue& queue_;
  std::array<Half, 2> halves_;
};

}  // namespace kermes::runtime::hsa
