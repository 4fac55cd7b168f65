#include "runtime/hsa/arguments.h"

#include <emmintrin.h>

#include <algorithm>
#include <array>

#include "support/log.h"

namespace kermes::runtime::hsa {
namespace {

bool allocate_on_card(const Card& card, size_t bytes, PoolMemory& memory) {
  if (card.is_integrated || !(card.target.starts_with("gfx94") || card.target == "gfx950"))
    return false;
  const Library& hsa = library();
  // HIP's test for a large BAR.
  hsa_amd_memory_pool_access_t access = HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED;
  hsa.hsa_amd_agent_memory_pool_get_info(card.host, card.memory,
                                         HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS, &access);
  std::array agents{card.host, card.agent};
  PoolMemory own;
  if (access == HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED ||
      hsa.hsa_amd_memory_pool_allocate(card.memory, bytes, 0, own.receiver()) !=
          HSA_STATUS_SUCCESS ||
      hsa.hsa_amd_agents_allow_access(agents.size(), agents.data(), nullptr, own.get()) !=
          HSA_STATUS_SUCCESS) {
    return false;
  }
  memory.swap(own);
  return true;
}

}  // namespace

ArgumentMemory::ArgumentMemory(const Card& card, size_t slots) {
  is_on_card_ = allocate_on_card(card, slots * sizeof(void*), memory_);
  if (!is_on_card_) allocate_pinned(card, static_cast<int64_t>(slots * sizeof(void*)), memory_);
  log(LogLevel::Debug, "kernel arguments are on the ", is_on_card_ ? "card" : "host");
}

void** ArgumentMemory::write(size_t first_slot, std::span<void* const> arguments) {
  void** slots = static_cast<void**>(memory_.get()) + first_slot;
  std::ranges::copy(arguments, slots);
  if (!is_on_card_ || arguments.empty()) return slots;
  // Writes over PCIe are posted, and the packet could overtake them. A read cannot.
  void* volatile* last = slots + arguments.size() - 1;
  _mm_sfence();
  *last = arguments.back();
  _mm_mfence();
  [[maybe_unused]] void* arrived = *last;
  return slots;
}

}  // namespace kermes::runtime::hsa
