// The cards that ROCr lists, and their memory pools.
#pragma once

#include <vector>

#include "runtime/hsa/library.h"

namespace kermes::runtime::hsa {

struct Card {
  hsa_agent_t agent{}, host{};
  std::string target;      // Such as "gfx1100".
  std::string product;     // Such as "Radeon RX 7900 XTX"; may be empty.
  uint32_t driver_id = 0;  // The driver's gpu_id, or 0 if this ROCr does not tell.
  uint32_t compute_units = 0;
  uint32_t largest_queue = 0;  // In packets.
  bool is_integrated = false;
  size_t memory_bytes = 0;  // Over both of the next two pools.
  // Coarse-grained, and perhaps beyond the host's reach.
  hsa_amd_memory_pool_t memory{};
  // The host's, and coarse-grained. Only an integrated card uses it.
  hsa_amd_memory_pool_t shared_memory{};
  // The host's: coherent, and fit for kernel arguments.
  hsa_amd_memory_pool_t pinned_memory{};
};

// In the driver's order. A pool that was not found has the handle 0.
std::vector<Card> list_cards();

// Memory for `card`'s kernels to work on, which hsa_amd_memory_pool_free frees. Null if none is
// left.
void* allocate_on(const Card& card, int64_t bytes);

// Host memory that `card` can reach.
void allocate_pinned(const Card& card, int64_t bytes, PoolMemory& memory);

}  // namespace kermes::runtime::hsa
