// A compute queue's context save area: where the card puts the waves that it preempts, and where
// the driver finds the word through which it reports the queue's errors.
#pragma once

#include <cstdint>

#include "driver/events.h"
#include "driver/fault.h"
#include "machine/cards.h"

namespace kermes::sim {

// For each die. The driver lists these as ctl_stack_size and cwsr_size.
struct SaveAreaSizes {
  uint32_t control_stack_bytes;
  uint32_t total_bytes;
};

// As kfd_queue_ctx_save_restore_size in Linux 6.19 has them.
SaveAreaSizes save_area_sizes(const Card& card, uint32_t target_version);

// As kfd_send_exception_to_runtime. `save_area` is an address of the process.
void raise_exception(uint64_t save_area, QueueError error, Events& events);

}  // namespace kermes::sim
