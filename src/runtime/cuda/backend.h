// An NVIDIA card, as a device.
#pragma once

#include "runtime/backend.h"
#include "runtime/cuda/card.h"

namespace kermes::runtime::cuda {

// Throws if Kermes cannot use the card.
std::unique_ptr<Backend> make_backend(const Card& card, int hardware_id, const Options& options);

}  // namespace kermes::runtime::cuda
