// Why a device cannot be used, and what to do about it.
#pragma once

#include "support/text.h"

namespace kermes::runtime {

// Each of these is a heading of docs/troubleshooting.md.
namespace diagnoses {
inline constexpr std::string_view kNoCard = "no-card";
inline constexpr std::string_view kWsl = "wsl";
inline constexpr std::string_view kNoDriver = "no-driver";
inline constexpr std::string_view kNoCompute = "no-compute";
inline constexpr std::string_view kNodeMissing = "node-missing";
inline constexpr std::string_view kNoPermission = "no-permission";
inline constexpr std::string_view kCardsHidden = "cards-hidden";
inline constexpr std::string_view kCardLeftOut = "card-left-out";
inline constexpr std::string_view kStaleOverride = "stale-override";
inline constexpr std::string_view kCardTooOld = "card-too-old";
inline constexpr std::string_view kCardUnknown = "card-unknown";
inline constexpr std::string_view kRuntimeTooOld = "runtime-too-old";
inline constexpr std::string_view kRuntimeFailed = "runtime-failed";
inline constexpr std::string_view kCardFailed = "card-failed";
inline constexpr std::string_view kCheckFailed = "check-failed";
inline constexpr std::string_view kBadOption = "bad-option";
inline constexpr std::string_view kBrokenInstallation = "broken-installation";
}  // namespace diagnoses

struct Diagnosis {
  std::string_view name;
  // Neither ends in a full stop. The cure gives its commands between backquotes.
  std::string cause, cure;

  bool operator==(const Diagnosis&) const = default;
};

inline std::string to_string(const Diagnosis& diagnosis) {
  return cat(diagnosis.cause, ". ", diagnosis.cure, " [", diagnosis.name, ']');
}

}  // namespace kermes::runtime
