// The cards that NVIDIA's driver lists.
#pragma once

#include "kernel/hardware.h"
#include "runtime/cuda/library.h"

namespace kermes::runtime::cuda {

struct Card {
  CUdevice device = 0;
  std::string product;  // Such as "NVIDIA H100 80GB HBM3".
  int64_t memory_bytes = 0;
  kernel::Gpu gpu;
};

// Whether the machine has a card of NVIDIA's, with or without a driver.
bool is_card_on_bus();

int count_cards();

// Throws if Kermes cannot compile for it.
Card inspect_card(int number);

}  // namespace kermes::runtime::cuda
