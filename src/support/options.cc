#include "support/options.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>

#include "support/error.h"
#include "support/spelling.h"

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

bool parse_allocator(Text text, Options& options) {
  // XLA's names for the same two behaviours.
  if (text == "default" || text == "bfc" || text == "cuda_async" || text == "vmm") text = "caching";
  if (text == "address") text = "platform";
  return parse_choice(text, {"caching", "platform"}, options.allocator);
}

bool parse_host_devices(Text text, Options& options) {
  return parse_number(text, 1, 1024, options.host_devices);
}

bool parse_memory_fraction(Text text, Options& options) {
  return parse_number(text, 0.0, 1.0, options.memory_fraction) && options.memory_fraction > 0;
}

// START, START+ or START-LIMIT. Only the limit matters, since Kermes grows on demand.
bool parse_memory_policy(Text text, Options& options) {
  size_t end = text.find_first_of("+-");
  if (!parse_memory_fraction(text.substr(0, end), options)) return false;
  if (end == Text::npos) return true;
  Text limit = text.substr(end) == "+" ? "-1" : text.substr(end);
  return limit[0] == '-' &&
         parse_number(limit.substr(1), options.memory_fraction, 1.0, options.memory_fraction);
}

bool parse_platform_name(Text text, Options& options) {
  std::string name = lower_case(text);
  if (name == "gpu") name = "rocm";
  return parse_choice(name, {"kermes", "rocm", "cuda", "cpu"}, options.backend);
}

bool parse_asynchronous(Text text, Options& options) {
  bool asynchronous = true;
  bool parsed = parse_flag(text, asynchronous);
  options.synchronous = !asynchronous;
  return parsed;
}

bool ignore_text(Text /*text*/, Options& /*options*/) { return true; }

bool ignore_flag(Text text, Options& /*options*/) {
  bool flag = false;
  return parse_flag(text, flag);
}

bool ignore_count(Text text, Options& /*options*/) {
  int64_t count = 0;
  return parse_number<int64_t>(text, 0, INT64_MAX, count);
}

bool parse_node_id(Text text, Options& options) {
  return parse_number(text, 0, INT32_MAX, options.node_id);
}

bool parse_mock_nccl(Text text, Options& /*options*/) {
  bool enabled = false;
  if (!parse_flag(text, enabled)) return false;
  if (enabled) unimplemented("enable_mock_nccl: Kermes does not imitate other machines");
  return true;
}

bool parse_mock_topology(Text text, Options& /*options*/) {
  if (text.empty()) return true;
  unimplemented("mock_gpu_topology: Kermes does not imitate other machines. To compile for a card ",
                "that is not here, create a topology with its name");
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

bool parse_ports(Text text, Options::PortRange& ports) {
  size_t dash = text.find('-');
  return parse_number(text.substr(0, dash), 0, UINT16_MAX, ports.first) &&
         parse_number<int>(dash == Text::npos ? text : text.substr(dash + 1), ports.first,
                           UINT16_MAX, ports.last);
}

constexpr Text kPorts = "a port, or a range such as 7800-7807";

// A cluster with a firewall names its open ports for MPI in UCX's variable.
bool parse_port_range(Text text, Options& options) {
  if (!text.empty()) return parse_ports(text, options.port_range);
  const char* clusters = std::getenv("UCX_TCP_PORT_RANGE");
  if (clusters && *clusters && !parse_ports(clusters, options.port_range)) {
    log(LogLevel::Warning, "ignoring UCX_TCP_PORT_RANGE: '", clusters, "' is not ", kPorts);
    options.port_range = {};
  }
  return true;
}

constexpr OptionInfo xla(Text name, Text type, Text help, bool (*parse)(Text, Options&)) {
  return {name, type, "", help, parse, true};
}

constexpr Text kFlag = "true or false", kCount = "a whole number from 0";

constexpr OptionInfo kOptions[] = {
    {"backend", "auto, amd, nvidia or host", "auto",
     "The kind of device. `auto` takes the AMD cards if one is usable, and else the host.",
     [](Text text, Options& options) {
       return parse_choice(text, {"auto", "amd", "nvidia", "host"}, options.backend);
     }},
    {"visible_devices", "all, or distinct numbers such as 0,2", "all",
     "The cards to use, numbered as `kermes doctor` lists them. `all` leaves out an integrated AMD "
     "card beside a usable discrete one.",
     parse_visible_devices},
    {"host_devices", "a whole number from 1 to 1024", "1",
     "How many devices the host back end presents. They share the cores.", parse_host_devices},
    {"memory_fraction", "a number above 0 and at most 1", "1",
     "The share of each device's memory that Kermes may take.", parse_memory_fraction},
    {"preallocate", "true or false", "false",
     "Take the memory at the start, not as it is needed. For the caching allocator.",
     [](Text text, Options& options) { return parse_flag(text, options.preallocate); }},
    {"allocator", "caching or platform", "caching",
     "`platform` gives each buffer an allocation of its own: slow, but it exposes overruns. XLA's "
     "`default`, `bfc`, `cuda_async` and `vmm` mean `caching`, and its `address` means `platform`.",
     parse_allocator},
    {"cache_dir", "a path, or off", "",
     "Where compiled kernels are kept: by default `$XDG_CACHE_HOME/kermes` or `~/.cache/kermes`.",
     parse_cache_dir},
    {"cache_size", "a number of bytes, such as 500M or 2G", "1G",
     "The most that the cache on disk may hold.",
     [](Text text, Options& options) { return parse_size(text, options.cache_bytes); }},
    {"dump_dir", "a path", "", "Write every stage of each compilation in a folder under this one.",
     [](Text text, Options& options) { return parse_path(text, options.dump_dir); }},
    {"profile_dir", "a path", "",
     "Time every kernel, and write a table and a trace in this folder at the end.",
     [](Text text, Options& options) { return parse_path(text, options.profile_dir); }},
    {"log", "off, warning, info or debug", "warning",
     "What goes to standard error. `info` adds devices and compilations, and `debug` each run, "
     "allocation and doorbell.",
     [](Text text, Options& options) {
       return parse_choice(text, {"off", "warning", "info", "debug"}, options.log);
     }},
    {"hsa_library", "a path", "", "The `libhsa-runtime64.so` to load in place of the bundled one.",
     [](Text text, Options& options) { return parse_path(text, options.hsa_library); }},
    {"lapack", "a path, or off", "",
     "OpenBLAS, or a library that links it, for the host's [larger "
     "factorisations](compiler.md#lapack-on-the-host). Under JAX, the default is SciPy's.",
     [](Text text, Options& options) {
       return parse_path(text == "off" ? "" : text, options.lapack);
     }},
    {"timeout", "a number of seconds", "0",
     "Give up on a card that finishes no kernel or copy for this long. 0 waits for ever.",
     [](Text text, Options& options) { return parse_number(text, 0.0, 1e9, options.timeout); }},
    {"autotune", "true or false", "false",
     "On a card, time several tilings of each matrix product, and keep the fastest.",
     [](Text text, Options& options) { return parse_flag(text, options.autotune); }},
    {"deterministic", "true or false", "false",
     "Give [the same bits in every run](#determinism). It turns `autotune` off.",
     [](Text text, Options& options) { return parse_flag(text, options.deterministic); }},
    {"staged_copies", "true or false", "false",
     "Copy between cards through the host even where they can reach each other, for a board whose "
     "PCIe loses such traffic.",
     [](Text text, Options& options) { return parse_flag(text, options.staged_copies); }},
    {"num_nodes", "a whole number from 1", "1",
     "How many [processes work together](distributed.md#several-machines). JAX sets it.",
     [](Text text, Options& options) { return parse_number(text, 1, 1 << 20, options.num_nodes); }},
    {"node_id", kCount, "0", "Which of them this one is. JAX sets it.", parse_node_id},
    {"listen_address", "an IP address or an interface's name", "127.0.0.1",
     "Where this process listens for the others. Under JAX, the default is the address from which "
     "it reaches the coordinator.",
     [](Text text, Options& options) { return parse_path(text, options.listen_address); }},
    {"port_range", kPorts, "",
     "The ports that it may listen on: by default those in `UCX_TCP_PORT_RANGE`, or else any.",
     parse_port_range},
    {"job_secret", "a string", "",
     "Admit only [processes that have the same](distributed.md#security).",
     [](Text text, Options& options) { return parse_path(text, options.job_secret); }},
    {"peer_timeout", "a number of seconds", "600",
     "Give up on a process that keeps a collective waiting for this long. 0 waits for as long as "
     "it is connected.",
     [](Text text, Options& options) {
       return parse_number(text, 0.0, 1e9, options.peer_timeout);
     }},

    xla("platform_name", "cuda, rocm, gpu, cpu or kermes",
        "Sets `backend`: to `nvidia`, `amd`, `amd`, `host` or `auto`. Capitals are accepted.",
        parse_platform_name),
    xla("cpu_device_count", "a whole number from 1 to 1024", "Sets `host_devices`.",
        parse_host_devices),
    xla("memory_fraction_policy", "a share such as 0.75, 0.75+ or 0.75-0.85",
        "Sets `memory_fraction` to the upper end, which for `+` is 1.", parse_memory_policy),
    xla("asynchronous", kFlag, "With `false`, a run has ended when `Execute` returns.",
        parse_asynchronous),
    xla("enable_mock_nccl", kFlag, "`true` is `UNIMPLEMENTED`.", parse_mock_nccl),
    xla("mock_gpu_topology", "a string", "Unless empty, it is `UNIMPLEMENTED`.",
        parse_mock_topology),
    xla("process_id", kCount, "Sets `node_id`.", parse_node_id),
    xla("partition_index", kCount, "No effect: all processes are on one network.", ignore_count),
    xla("collective_memory_size", kCount, "No effect: collectives use the device's one allocator.",
        ignore_count),
    xla("abort_collectives_on_failure", kFlag,
        "No effect: a process that fails always ends the collectives that wait for it.",
        ignore_flag),
    xla("abort_collectives_timeout", "a string", "No effect: `peer_timeout` decides.", ignore_text),
    xla("max_inflight_computations", kCount,
        "No effect: Kermes holds back a caller that runs ahead by a limit of its own.",
        ignore_count),
    xla("should_stage_host_to_device_transfers", kFlag,
        "No effect: transfers to a card always pass through pinned memory.", ignore_flag),
    xla("pooling_allocator", kFlag, "No effect: `allocator` decides.", ignore_flag),
    xla("use_tfrt_gpu_client", kFlag, "No effect: it chooses between runtimes of XLA's.",
        ignore_flag),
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

}  // namespace

std::span<const OptionInfo> option_table() { return kOptions; }

const OptionInfo& find_option(Text name) {
  std::vector<Text> all, own;
  for (const OptionInfo& option : kOptions) {
    if (option.name == name) return option;
    all.push_back(option.name);
    if (!option.is_xlas) own.push_back(option.name);
  }
  invalid_argument("options: Kermes has none called '", name, "'. Did you mean '",
                   nearest(name, all), "'? It has ", join(own), ", and those of XLA's plugins");
}

Options read_options(const OptionValues& given) {
  Options options;
  for (const OptionInfo& option : kOptions) {
    std::string variable = variable_name(option.name);
    const char* value = std::getenv(variable.c_str());
    bool overridden = std::ranges::count(given, option.name, &OptionValues::value_type::first) > 0;
    if (value && *value && !overridden) {
      set(option, variable, value, options);
    } else if (!option.is_xlas) {
      set(option, variable, option.default_value, options);
    }
  }
  for (bool xlas : {false, true}) {
    for (const auto& [name, value] : given) {
      const OptionInfo& option = find_option(name);
      if (option.is_xlas == xlas) set(option, cat("option ", name), value, options);
    }
  }
  return options;
}

}  // namespace kermes
