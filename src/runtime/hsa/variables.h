// The environment variables through which users steer all of AMD's software.
#pragma once

#include <span>

#include "runtime/hsa/driver.h"

namespace kermes::runtime::hsa {

// ROCr applies the first to the driver's cards, and HIP the second to ROCr's.
inline constexpr const char* kRocrVisible = "ROCR_VISIBLE_DEVICES";
inline constexpr const char* kHipVisible = "HIP_VISIBLE_DEVICES";

// The places in `uuids` of the cards that `variable` names, in its order, or all if it is not set.
// Its items are numbers, or starts of UUIDs. The first that names no further card ends the list.
std::vector<size_t> visible_cards(const char* variable, std::span<const std::string> uuids);

Diagnosis diagnose_hidden(const char* variable);

// A setting of HSA_OVERRIDE_GFX_VERSION, which makes ROCr take a card for another.
struct Override {
  std::string variable, value;
  std::string target;  // Empty if the value is not a version.
};

std::optional<Override> find_override(const DriverCard& card);

}  // namespace kermes::runtime::hsa
