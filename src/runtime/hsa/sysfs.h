// Reading the kernel's small files. What cannot be read is empty.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace kermes::runtime::hsa {

std::string read_text(const std::string& path);  // Without its last line end.
std::optional<uint64_t> read_number(const std::string& path);
std::vector<std::string> list_folder(const std::string& path);  // Sorted, without . and ..

// What follows `key` in the line of `text` that starts with it.
std::string field(const std::string& text, std::string_view key);

struct Sensors {
  std::optional<double> celsius, watts, load_percent;
};

// `folder` is a card's device in sysfs. Reading may wake a card that is asleep.
Sensors read_sensors(const std::string& folder);

}  // namespace kermes::runtime::hsa
