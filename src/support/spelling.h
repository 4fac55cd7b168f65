// Guessing which name a user meant.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace kermes {

std::string lower_case(std::string_view text);

// `known` is in lower case, and not empty.
std::string_view nearest(std::string_view name, std::span<const std::string_view> known);

}  // namespace kermes
