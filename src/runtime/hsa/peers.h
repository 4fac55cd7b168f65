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

}  // namespace kermes::runtime::hsa
