// Finding and opening NVIDIA's cards, or the reason that there is none.
#pragma once

#include "runtime/discovery/discovery.h"

namespace kermes::runtime::cuda {

// Finds nothing at all on a machine with neither a card nor a driver, unless the options ask for
// NVIDIA. Throws InvalidArgument if visible_devices names a card that is not there.
Discovery open_cards(const Options& options);

}  // namespace kermes::runtime::cuda
