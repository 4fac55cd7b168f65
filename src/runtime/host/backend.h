// The processor that runs Kermes, as a device.
#pragma once

#include "runtime/backend.h"

namespace kermes::runtime::host {

// All host devices share one thread pool. With a card, the device's memory is pinned for that card.
std::unique_ptr<Backend> make_backend(int hardware_id, std::shared_ptr<Device> card = nullptr);

}  // namespace kermes::runtime::host
