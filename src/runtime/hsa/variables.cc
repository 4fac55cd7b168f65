#include "runtime/hsa/variables.h"

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <numeric>

namespace kermes::runtime::hsa {
namespace {

std::optional<size_t> find_card(std::string item, std::span<const std::string> uuids) {
  std::erase(item, ' ');
  for (char& c : item) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  if (item.starts_with("GPU-") && item != "GPU-") {
    auto matches = [&](const std::string& uuid) { return uuid.starts_with(item); };
    if (std::ranges::count_if(uuids, matches) != 1) return std::nullopt;
    return std::ranges::find_if(uuids, matches) - uuids.begin();
  }
  char* end = nullptr;
  size_t number = std::strtoul(item.c_str(), &end, 0);
  if (item.empty() || *end != '\0' || number >= uuids.size()) return std::nullopt;
  return number;
}

}  // namespace

std::vector<size_t> visible_cards(const char* variable, std::span<const std::string> uuids) {
  const char* value = std::getenv(variable);
  std::vector<size_t> visible(value ? 0 : uuids.size());
  std::iota(visible.begin(), visible.end(), 0);
  for (std::string_view rest = value ? value : ""; !rest.empty();) {
    std::string_view item = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(item.size() + 1, rest.size()));
    std::optional<size_t> card = find_card(std::string(item), uuids);
    if (!card || std::ranges::count(visible, *card) > 0) break;
    visible.push_back(*card);
  }
  return visible;
}

Diagnosis diagnose_hidden(const char* variable) {
  const char* value = std::getenv(variable);
  return {diagnoses::kCardsHidden,
          cat(variable, "='", value ? value : "", "' hides every AMD card"),
          cat("Run `unset ", variable, "`, or give it the number of a card, counting from 0")};
}

std::optional<Override> find_override(const DriverCard& card) {
  const std::string for_all = "HSA_OVERRIDE_GFX_VERSION";
  for (const std::string& variable : {cat(for_all, '_', card.node), for_all}) {
    const char* value = std::getenv(variable.c_str());
    if (!value) continue;
    unsigned major = 0, minor = 0, stepping = 0;
    char rest = 0;
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): two digits cannot overflow.
    bool valid = std::sscanf(value, "%2u.%2u.%2u%c", &major, &minor, &stepping, &rest) == 3;
    return Override{variable, value, valid ? target_name(major, minor, stepping) : ""};
  }
  return std::nullopt;
}

}  // namespace kermes::runtime::hsa
