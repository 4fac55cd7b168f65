#include "support/options.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>

#include "support/error.h"

namespace kermes {
namespace {

using Text = std::string_view;

template <typename T>
bool parse_number(Text text, T low, T high, T& number) {
  const char* end = text.data() + text.size();
  auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, number);
  return error == std::errc() && stop == end && number >= low && number <= high;
}

// `names` are in the order of the enumerators.
template <typename Enum>
bool parse_choice(Text text, std::initializer_list<Text> names, Enum& choice) {
  const auto* found = std::ranges::find(names, text);
  if (found == names.end()) return false;
  choice = static_cast<Enum>(found - names.begin());
  return true;
}

bool parse_flag(Text text, bool& flag) {
  return parse_choice(text, {"false", "true"}, flag) || parse_choice(text, {"0", "1"}, flag) ||
         parse_choice(text, {"False", "True"}, flag);
}

bool parse_path(Text text, std::string& path) {
  path = text;
  return true;
}

// A whole number of bytes, or of 1024s of them with K, M, G or T after it.
bool parse_size(Text text, int64_t& bytes) {
  size_t unit = text.empty() ? Text::npos : Text("KMGT").find(text.back());
  int shift = unit == Text::npos ? 0 : 10 * static_cast<int>(unit + 1);
  if (shift > 0) text.remove_suffix(1);
  if (!parse_number<int64_t>(text, 0, INT64_MAX >> shift, bytes)) return false;
  bytes <<= shift;
  return true;
}

// Empty if the user has no home.
std::string default_cache_dir() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache && *cache == '/') return cat(cache, "/kermes");
  const char* home = std::getenv("HOME");
  return home && *home ? cat(home, "/.cache/kermes") : "";
}

bool parse_cache_dir(Text text, Options& options) {
  if (text.empty()) return parse_path(default_cache_dir(), options.cache_dir);
  return parse_path(text == "off" ? "" : text, options.cache_dir);
}

bool parse_visible_devices(Text text, Options& options) {
  options.visible_devices.reset();
  if (text == "all") return true;
  std::vector<int> numbers;
  for (size_t start = 0; start <= text.size();) {
    size_t comma = std::min(text.find(',', start), text.size());
    int number = 0;
    if (!parse_number(text.substr(start, comma - start), 0, 1 << 16, number)) return false;
    if (std::ranges::count(numbers, number) > 0) return false;
    numbers.push_back(number);
    start = comma + 1;
  }
  options.visible_devices = std::move(numbers);
  return true;
}

constexpr OptionInfo kOptions[] = {
    {"backend", "auto, amd, nvidia or host", "auto",
     "The kind of device. auto takes the AMD cards if one is usable, and else the host.",
     [](Text text, Options& options) {
       return parse_choice(text, {"auto", "amd", "nvidia", "host"}, options.backend);
     }},
    {"visible_devices", "all, or distinct numbers such as 0,2", "all",
     "The cards to use, numbered in the driver's order.", parse_visible_devices},
    {"host_devices", "a whole number from 1 to 1024", "1",
     "How many devices the host back end presents. They share the cores.",
     [](Text text, Options& options) { return parse_number(text, 1, 1024, options.host_devices); }},
    {"memory_fraction", "a number above 0 and at most 1", "1",
     "The share of each device's memory that Kermes may take.",
     [](Text text, Options& options) {
       return parse_number(text, 0.0, 1.0, options.memory_fraction) && options.memory_fraction > 0;
     }},
    {"preallocate", "true or false", "false",
     "Take the memory at the start, not as it is needed. For the caching allocator.",
     [](Text text, Options& options) { return parse_flag(text, options.preallocate); }},
    {"allocator", "caching or platform", "caching",
     "platform gives each buffer an allocation of its own: slow, but it exposes overruns.",
     [](Text text, Options& options) {
       return parse_choice(text, {"caching", "platform"}, options.allocator);
     }},
    {"cache_dir", "a path, or off", "",
     "Where compiled kernels are kept: by default $XDG_CACHE_HOME/kermes or ~/.cache/kermes.",
     parse_cache_dir},
    {"cache_size", "a number of bytes, such as 500M or 2G", "1G",
     "The most that the cache on disk may hold.",
     [](Text text, Options& options) { return parse_size(text, options.cache_bytes); }},
    {"dump_dir", "a path", "", "Write every stage of each compilation in a folder under this one.",
     [](Text text, Options& options) { return parse_path(text, options.dump_dir); }},
    {"log", "off, warning, info or debug", "warning",
     "What to print. info adds devices and compilations, and debug each run and allocation.",
     [](Text text, Options& options) {
       return parse_choice(text, {"off", "warning", "info", "debug"}, options.log);
     }},
    {"hsa_library", "a path", "", "The libhsa-runtime64.so to load in place of the bundled one.",
     [](Text text, Options& options) { return parse_path(text, options.hsa_library); }},
    {"timeout", "a number of seconds", "0",
     "Give up on a card that finishes no kernel or copy for this long. 0 waits for ever.",
     [](Text text, Options& options) { return parse_number(text, 0.0, 1e9, options.timeout); }},
    {"autotune", "true or false", "false", "Time several forms of a kernel, and keep the fastest.",
     [](Text text, Options& options) { return parse_flag(text, options.autotune); }},
};

std::string variable_name(Text option) {
  std::string name = cat("KERMES_", option);
  for (char& c : name) c = static_cast<char>(std::toupper(c));
  return name;
}

void set(const OptionInfo& option, Text source, Text value, Options& options) {
  if (!option.parse(value, options)) {
    invalid_argument(source, ": got '", value, "', but it must be ", option.type);
  }
}

const OptionInfo& find_option(Text name) {
  std::vector<Text> names;
  for (const OptionInfo& option : kOptions) {
    if (option.name == name) return option;
    names.push_back(option.name);
  }
  invalid_argument("options: Kermes has none called '", name, "'; it has ", join(names));
}

}  // namespace

std::span<const OptionInfo> option_table() { return kOptions; }

Options read_options(const OptionValues& given) {
  Options options;
  for (const OptionInfo& option : kOptions) {
    std::string variable = variable_name(option.name);
    const char* value = std::getenv(variable.c_str());
    bool overridden = std::ranges::count(given, option.name, &OptionValues::value_type::first) > 0;
    set(option, variable, value && *value && !overridden ? value : option.default_value, options);
  }
  for (const auto& [name, value] : given) {
    set(find_option(name), cat("option ", name), value, options);
  }
  return options;
}

}  // namespace kermes
