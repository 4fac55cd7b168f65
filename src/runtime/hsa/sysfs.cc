#include "runtime/hsa/sysfs.h"

#include <dirent.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "support/text.h"

namespace kermes::runtime::hsa {
namespace {

// From the first of `files` that can be read.
std::optional<double> read_sensor(const std::string& folder,
                                  std::initializer_list<const char*> files, double per_unit) {
  for (const char* file : files) {
    if (auto number = read_number(cat(folder, '/', file))) return *number / per_unit;
  }
  return std::nullopt;
}

}  // namespace

std::string read_text(const std::string& path) {
  std::FILE* file = std::fopen(path.c_str(), "re");
  if (!file) return "";
  std::string text(4096, '\0');  // The most that a file of sysfs holds.
  text.resize(std::fread(text.data(), 1, text.size(), file));
  std::fclose(file);
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

std::optional<uint64_t> read_number(const std::string& path) {
  std::string text = read_text(path);
  if (text.empty()) return std::nullopt;
  return std::strtoull(text.c_str(), nullptr, 0);
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  DIR* folder = opendir(path.c_str());
  if (!folder) return names;
  while (const dirent* entry = readdir(folder)) {
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  closedir(folder);
  std::ranges::sort(names);
  return names;
}

std::string field(const std::string& text, std::string_view key) {
  size_t line = cat('\n', text).find(cat('\n', key));
  if (line == std::string::npos) return "";
  size_t start = line + key.size();
  return text.substr(start, text.find('\n', start) - start);
}

Sensors read_sensors(const std::string& folder) {
  Sensors sensors{.load_percent = read_sensor(folder, {"gpu_busy_percent"}, 1)};
  for (const std::string& name : list_folder(folder + "/hwmon")) {
    std::string monitor = cat(folder, "/hwmon/", name);
    // The edge's temperature, or else the junction's.
    sensors.celsius = read_sensor(monitor, {"temp1_input", "temp2_input"}, 1e3);
    sensors.watts = read_sensor(monitor, {"power1_average", "power1_input"}, 1e6);
  }
  return sensors;
}

}  // namespace kermes::runtime::hsa
