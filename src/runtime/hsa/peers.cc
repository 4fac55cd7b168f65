#include "runtime/hsa/peers.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "runtime/hsa/driver.h"

namespace kermes::runtime::hsa {
namespace {

template <typename T>
T query(const Card& card, const Card& owner, hsa_amd_agent_memory_pool_info_t attribute) {
  T value{};
  library().hsa_amd_agent_memory_pool_get_info(card.agent, owner.memory, attribute, &value);
  return value;
}

bool reaches(const Card& card, const Card& owner) {
  // No hops means no access, and ROCr describes any way as one hop.
  if (query<uint32_t>(card, owner, HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS) != 1) return false;
  auto link =
      query<hsa_amd_memory_pool_link_info_t>(card, owner, HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO);
  // Where the driver does not say, ROCr assumes that PCIe links every card with a large BAR.
  static const bool is_informed = driver_lists_pcie_peers();
  return link.link_type == HSA_AMD_LINK_INFO_TYPE_XGMI || is_informed;
}

std::vector<hsa_agent_t> with_access_to(const void* address, hsa_amd_pointer_info_t& allocation) {
  uint32_t count = 0;
  hsa_agent_t* listed = nullptr;
  KERMES_HSA(hsa_amd_pointer_info, address, &allocation, std::malloc, &count, &listed);
  std::vector<hsa_agent_t> agents(listed, listed + count);
  std::free(listed);
  return agents;
}

bool includes(const std::vector<hsa_agent_t>& agents, const Card& card) {
  return std::ranges::count(agents, card.agent.handle, &hsa_agent_t::handle) > 0;
}

}  // namespace

bool are_peers(const Card& one, const Card& other) {
  return one.agent.handle == other.agent.handle || (reaches(one, other) && reaches(other, one));
}

bool is_pinned_for(const Card& card, const void* address, int64_t bytes) {
  constexpr int64_t kShortest = 64 << 10;
  if (bytes < kShortest) return false;
  hsa_amd_pointer_info_t allocation{.size = sizeof allocation};
  std::vector<hsa_agent_t> agents = with_access_to(address, allocation);
  auto start = reinterpret_cast<uintptr_t>(allocation.agentBaseAddress);
  return allocation.type == HSA_EXT_POINTER_TYPE_HSA && includes(agents, card) &&
         reinterpret_cast<uintptr_t>(address) + bytes <= start + allocation.sizeInBytes;
}

void share_with(const Card& card, const void* address) {
  // ROCr replaces the whole list of those with access, so two additions must not overlap.
  static std::mutex mutex;
  std::lock_guard lock(mutex);
  hsa_amd_pointer_info_t allocation{.size = sizeof allocation};
  std::vector<hsa_agent_t> agents = with_access_to(address, allocation);
  if (includes(agents, card)) return;
  agents.push_back(card.agent);
  KERMES_HSA(hsa_amd_agents_allow_access, agents.size(), agents.data(), nullptr,
             allocation.agentBaseAddress);
}

}  // namespace kermes::runtime::hsa
