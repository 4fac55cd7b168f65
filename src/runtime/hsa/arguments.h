// The memory that a queue's kernels read their arguments from.
//
// It is the host's, unless HIP too would keep it on the card: from CDNA3 on, if the host reaches
// the card's memory (Settings::setKernelArgImpl in ROCm's clr). That saves each kernel a trip over
// PCIe.
#pragma once

#include <span>

#include "runtime/hsa/card.h"

namespace kermes::runtime::hsa {

class ArgumentMemory {
 public:
  ArgumentMemory(const Card& card, size_t slots);

  // If so, a kernel must acquire at system scope after each `write`.
  bool is_on_card() const { return is_on_card_; }
  // Returns where they are. They have arrived by then.
  void** write(size_t first_slot, std::span<void* const> arguments);

 private:
  PoolMemory memory_;
  bool is_on_card_ = false;
};

}  // namespace kermes::runtime::hsa
