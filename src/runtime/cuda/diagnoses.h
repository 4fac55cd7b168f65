// What can keep an NVIDIA card from use.
#pragma once

#include "runtime/discovery/diagnosis.h"

// Each of these is a heading of docs/troubleshooting.md.
namespace kermes::runtime::diagnoses {
inline constexpr std::string_view kNvidiaNoDriver = "nvidia-no-driver";
inline constexpr std::string_view kNvidiaStub = "nvidia-stub";
inline constexpr std::string_view kNvidiaDriverTooOld = "nvidia-driver-too-old";
inline constexpr std::string_view kNvidiaDriverFailed = "nvidia-driver-failed";
inline constexpr std::string_view kNvidiaNoCard = "nvidia-no-card";
inline constexpr std::string_view kNvidiaCardUnusable = "nvidia-card-unusable";
}  // namespace kermes::runtime::diagnoses
