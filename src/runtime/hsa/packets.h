// A batch as AQL packets. A run fills in its addresses, copies the rest, and rings the doorbell.
#pragma once

#include "runtime/hsa/copier.h"
#include "runtime/hsa/queue.h"

namespace kermes::runtime::hsa {

// A barrier bit waits for every earlier packet, so commands are put in levels that do not depend on
// one another, and only the first of each level has one.
class Packets final : public Batch {
 public:
  Packets(Queue& queue, Copier& copier, const std::vector<Command>& commands);

  void submit(std::span<void* const> addresses) override;

 private:
  struct Argument {
    size_t slot;
    plan::BufferId buffer;
    int64_t offset;
  };

  // As many packets as have room for their arguments in one call of Queue::dispatch.
  struct Train {
    std::vector<Queue::Dispatch> dispatches;
    std::vector<Argument> arguments;
    std::vector<void*> slots;
  };

  void add(const Command& command, const Piece& piece, bool waits);

  Queue& queue_;
  std::vector<Train> trains_;
};

}  // namespace kermes::runtime::hsa
