// One card's access to the memory of another. Safe to use from any thread.
#pragma once

#include "runtime/hsa/card.h"

namespace kermes::runtime::hsa {

// Whether each can reach the other's memory, as a copy between them needs.
bool are_peers(const Card& one, const Card& other);

// Maps the allocation around `address` for `card`, until it is freed. Other cards keep their
// access, even meanwhile. It is done on demand, so that a card which works alone maps nothing
// twice.
void share_with(const Card& card, const void* address);

// Whether the card's engines reach these bytes of the host's. Only long runs are worth the look.
bool is_pinned_for(const Card& card, const void* address, int64_t bytes);

}  // namespace kermes::runtime::hsa
