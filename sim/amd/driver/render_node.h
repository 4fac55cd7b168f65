// A render node: the ioctls with which libdrm opens a card.
#pragma once

#include "machine/cards.h"

namespace kermes::sim {

inline constexpr int kDrmMajorVersion = 3, kDrmMinorVersion = 54;

// Returns 0 or an errno.
int render_node_ioctl(const Card& card, unsigned long request, void* argument);

}  // namespace kermes::sim
