// Opening the AMD cards, and explaining each that cannot be opened.
#pragma once

#include "runtime/discovery/discovery.h"

namespace kermes::runtime::hsa {

// Throws only if the option visible_devices names a card that is not there.
Discovery open_cards(const Options& options);

}  // namespace kermes::runtime::hsa
