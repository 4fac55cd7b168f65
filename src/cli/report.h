// What the reports of `doctor`, `bench`, `explain` and `selftest` share. Each is JSON, whichever
// way it prints.
#pragma once

#include <cmath>
#include <cstdio>
#include <format>
#include <nlohmann/json.hpp>
#include <optional>

namespace kermes::cli {

using Json = nlohmann::ordered_json;

inline Json or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }
inline Json or_null(std::optional<double> number) { return number ? Json(*number) : Json(); }

inline const char* text(const Json& value) { return value.get_ref<const std::string&>().c_str(); }

// With three digits or more, and no exponent.
inline std::string amount(double number, std::string_view unit) {
  if (std::isnan(number)) return "unknown";
  int decimals = number > 0 ? std::max(0, 2 - static_cast<int>(std::floor(std::log10(number)))) : 0;
  return std::format("{:.{}f}{}", number, decimals, unit);
}

inline void print_json(const Json& report) {
  std::puts(report.dump(2, ' ', false, Json::error_handler_t::replace).c_str());
}

inline void print_field(const std::string& label, const std::string& value) {
  std::printf("%-12s%s\n", (label + ':').c_str(), value.c_str());
}

}  // namespace kermes::cli
