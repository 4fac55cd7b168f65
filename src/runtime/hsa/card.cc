#include "runtime/hsa/card.h"

#include <algorithm>
#include <array>

namespace kermes::runtime::hsa {
namespace {

// Of an integrated card's own memory, for the display and for ROCr's code objects and scratch,
// which can lie nowhere else.
constexpr uint64_t kLeftToOthers = 512 << 20;

template <typename T>
hsa_status_t append(T item, void* items) {
  static_cast<std::vector<T>*>(items)->push_back(item);
  return HSA_STATUS_SUCCESS;
}

// These give zeros for an attribute that this version of ROCr does not know.

template <typename T>
T query(hsa_agent_t agent, int attribute) {
  T value{};
  library().hsa_agent_get_info(agent, static_cast<hsa_agent_info_t>(attribute), &value);
  return value;
}

template <typename T>
T query(hsa_amd_memory_pool_t pool, hsa_amd_memory_pool_info_t attribute) {
  T value{};
  library().hsa_amd_memory_pool_get_info(pool, attribute, &value);
  return value;
}

std::string query_name(hsa_agent_t agent, int attribute) {
  return query<std::array<char, 65>>(agent, attribute).data();
}

hsa_device_type_t type_of(hsa_agent_t agent) {
  return query<hsa_device_type_t>(agent, HSA_AGENT_INFO_DEVICE);
}

hsa_amd_memory_pool_t find_pool(hsa_agent_t agent, uint32_t flag) {
  std::vector<hsa_amd_memory_pool_t> pools;
  KERMES_HSA(hsa_amd_agent_iterate_memory_pools, agent, append<hsa_amd_memory_pool_t>, &pools);
  for (hsa_amd_memory_pool_t pool : pools) {
    auto segment = query<hsa_amd_segment_t>(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT);
    if (segment == HSA_AMD_SEGMENT_GLOBAL &&
        query<bool>(pool, HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED) &&
        (query<uint32_t>(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS) & flag)) {
      return pool;
    }
  }
  return {};
}

// The nearest processor that has memory of its own.
void choose_host(const std::vector<hsa_agent_t>& agents, Card& card) {
  auto nearest = query<hsa_agent_t>(card.agent, HSA_AMD_AGENT_INFO_NEAREST_CPU);
  for (hsa_agent_t agent : agents) {
    if (type_of(agent) != HSA_DEVICE_TYPE_CPU) continue;
    hsa_amd_memory_pool_t pool = find_pool(agent, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT);
    if (pool.handle && (!card.host.handle || agent.handle == nearest.handle)) {
      card.host = agent;
      card.pinned_memory = pool;
    }
  }
}

bool is_integrated(hsa_agent_t agent) {
  auto flags = query<std::array<uint8_t, 8>>(agent, HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES);
  return hsa_flag_isset64(flags.data(), HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU);
}

size_t size_of(hsa_amd_memory_pool_t pool) {
  return pool.handle ? query<size_t>(pool, HSA_AMD_MEMORY_POOL_INFO_SIZE) : 0;
}

void* try_allocate(hsa_amd_memory_pool_t pool, int64_t bytes) {
  void* address = nullptr;
  hsa_status_t status = library().hsa_amd_memory_pool_allocate(pool, bytes, 0, &address);
  return status == HSA_STATUS_SUCCESS ? address : nullptr;
}

}  // namespace

std::vector<Card> list_cards() {
  std::vector<hsa_agent_t> agents;
  KERMES_HSA(hsa_iterate_agents, append<hsa_agent_t>, &agents);
  std::vector<Card> cards;
  for (hsa_agent_t agent : agents) {
    if (type_of(agent) != HSA_DEVICE_TYPE_GPU) continue;
    Card card{.agent = agent,
              .target = query_name(agent, HSA_AGENT_INFO_NAME),
              .product = query_name(agent, HSA_AMD_AGENT_INFO_PRODUCT_NAME),
              .driver_id = query<uint32_t>(agent, HSA_AMD_AGENT_INFO_DRIVER_UID),
              .compute_units = query<uint32_t>(agent, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT),
              .largest_queue = query<uint32_t>(agent, HSA_AGENT_INFO_QUEUE_MAX_SIZE),
              .is_integrated = is_integrated(agent),
              .memory = find_pool(agent, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED)};
    choose_host(agents, card);
    if (card.is_integrated && card.host.handle) {
      card.shared_memory = find_pool(card.host, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
    }
    // Not the sum, since newer drivers take an integrated card's own pool from the host's memory
    // too. That cannot be swapped out, so the host keeps a quarter.
    card.memory_bytes = std::max(size_of(card.memory), size_of(card.shared_memory) / 4 * 3);
    cards.push_back(std::move(card));
  }
  return cards;
}

void* allocate_on(const Card& card, int64_t bytes) {
  if (!card.shared_memory.handle) return try_allocate(card.memory, bytes);
  if (query<uint64_t>(card.agent, HSA_AMD_AGENT_INFO_MEMORY_AVAIL) >= bytes + kLeftToOthers) {
    if (void* own = try_allocate(card.memory, bytes)) return own;
  }
  void* shared = try_allocate(card.shared_memory, bytes);
  if (shared && library().hsa_amd_agents_allow_access(1, &card.agent, nullptr, shared) !=
                    HSA_STATUS_SUCCESS) {
    library().hsa_amd_memory_pool_free(shared);
    return nullptr;
  }
  return shared;
}

void allocate_pinned(const Card& card, int64_t bytes, PoolMemory& memory) {
  KERMES_HSA(hsa_amd_memory_pool_allocate, card.pinned_memory, bytes, 0, memory.receiver());
  KERMES_HSA(hsa_amd_agents_allow_access, 1, &card.agent, nullptr, memory.get());
}

}  // namespace kermes::runtime::hsa
