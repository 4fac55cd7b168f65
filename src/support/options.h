// Everything that a user can set. Each option is a PJRT create option, and also the environment
// variable KERMES_<NAME>.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/log.h"

namespace kermes {

// The defaults are in the table, so get one of these from read_options.
struct Options {
  enum class Backend { Auto, Amd, Nvidia, Host };
  enum class Allocator { Caching, Platform };
  struct PortRange {
    int first = 0, last = 0;  // Both 0 for any free port.
  };

  Backend backend{};
  std::optional<std::vector<int>> visible_devices;  // All, if not given.
  int host_devices{};
  double memory_fraction{};
  bool preallocate{};
  Allocator allocator{};
  std::string cache_dir;  // Empty for no cache on disk.
  int64_t cache_bytes{};
  std::string dump_dir;
  std::string profile_dir;
  LogLevel log{};
  std::string hsa_library;
  std::string lapack;  // Empty for none.
  double timeout{};    // In seconds; 0 for none.
  bool autotune{};
  bool deterministic{};
  bool synchronous{};  // A run has ended when the call that starts it returns.
  bool staged_copies{};
  int node_id{}, num_nodes{};  // This process among those that work together.
  std::string listen_address;
  PortRange port_range;
  std::string job_secret;
  double peer_timeout{};  // In seconds.
};

struct OptionInfo {
  std::string_view name, type, default_value, help;
  bool (*parse)(std::string_view text, Options& options);  // False if `text` is not a `type`.
  // A name from XLA's plugins. It has no default, and wins over Kermes's own.
  bool is_xlas = false;
};

std::span<const OptionInfo> option_table();
const OptionInfo& find_option(std::string_view name);  // Throws InvalidArgument with the nearest.

// Names and values as text: "true", "0.5", "0,2".
using OptionValues = std::vector<std::pair<std::string, std::string>>;

// `given` wins over the environment, and that over the defaults. An empty variable counts as
// unset. Throws InvalidArgument for an unknown name or a bad value, and Unimplemented for a request
// for what Kermes lacks.
Options read_options(const OptionValues& given = {});

}  // namespace kermes
