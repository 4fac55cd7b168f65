#include "machine/machine.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <stdexcept>

namespace kermes::sim {
namespace {

// Private to the command and the library, hence the underscore.
constexpr char kCardsVariable[] = "_KERMES_SIM_CARDS";
constexpr char kSettingsVariable[] = "_KERMES_SIM_SETTINGS";
constexpr char kStatsVariable[] = "_KERMES_SIM_STATS";

[[noreturn]] void reject(std::string_view what, std::string_view text, const std::string& rule) {
  throw std::invalid_argument(std::string(what) + " '" + std::string(text) + "': " + rule);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (char c : text) {
    if (c == separator) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

template <typename Row, size_t kRows>
const Row& find_row(const Row (&table)[kRows], std::string_view Row::* key, std::string_view name,
                    const char* noun) {
  std::string known;
  for (const Row& row : table) {
    if (row.*key == name) return row;
    known.append(known.empty() ? "" : ", ").append(row.*key);
  }
  reject(std::string("unknown ") + noun, name, std::string("the ") + noun + "s are " + known);
}

std::optional<uint64_t> parse_number(std::string_view text) {
  uint64_t value = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

bool set_memory(Machine& machine, std::string_view value) {
  if (!value.ends_with('M') && !value.ends_with('G')) return false;
  const int shift = value.ends_with('M') ? 20 : 30;
  const auto count = parse_number(value.substr(0, value.size() - 1));
  if (!count || *count > (uint64_t{1024} << 30 >> shift)) return false;
  machine.memory_bytes = *count << shift;
  return machine.memory_bytes >= 16 << 20;
}

bool set_bar(Machine& machine, std::string_view value) {
  machine.large_bar = value == "large";
  return value == "large" || value == "small";
}

bool set_seed(Machine& machine, std::string_view value) {
  const auto seed = parse_number(value);
  machine.seed = seed.value_or(0);
  return seed.has_value();
}

// `names` are in the order of the enumerators.
template <typename Enum>
bool choose(Enum& choice, std::string_view value, std::initializer_list<std::string_view> names) {
  const auto* found = std::ranges::find(names, value);
  if (found != names.end()) choice = static_cast<Enum>(found - names.begin());
  return found != names.end();
}

bool set_peers(Machine& machine, std::string_view value) {
  machine.lists_pcie_peers = value != "unlisted";
  return !machine.lists_pcie_peers || choose(machine.best_link, value, {"none", "pcie", "xgmi"});
}

bool set_races(Machine& machine, std::string_view value) {
  return choose(machine.checks_races, value, {"off", "on"});
}

bool set_any_writer(Machine& machine, std::string_view value) {
  machine.any_writer = value;
  return !value.empty() && value.find(' ') == value.npos;
}

bool set_system(Machine& machine, std::string_view value) {
  return choose(machine.setup.system, value, {"linux", "no-card", "wsl"});
}

bool set_driver(Machine& machine, std::string_view value) {
  return choose(machine.setup.driver, value, {"amdgpu", "graphics", "none", "radeon", "vfio-pci"});
}

template <NodeState Setup::* kNode>
bool set_node(Machine& machine, std::string_view value) {
  return choose(machine.setup.*kNode, value, {"open", "missing", "forbidden"});
}

bool set_queues(Machine& machine, std::string_view value) {
  return choose(machine.setup.has_queues, value, {"none", "free"});
}

bool set_save_area(Machine& machine, std::string_view value) {
  return choose(machine.setup.checks_save_area, value, {"unchecked", "checked"});
}

bool set_preemption(Machine& machine, std::string_view value) {
  return choose(machine.setup.preempts, value, {"off", "on"});
}

bool set_group(Machine& machine, std::string_view value) {
  const auto group = parse_number(value);
  machine.setup.group = group.value_or(0);
  return group == machine.setup.group;
}

// The last two digits of a target are hexadecimal.
bool set_target(Machine& machine, std::string_view value) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  if (!value.starts_with("gfx") || value.size() < 6 || value.size() > 7) return false;
  const uint64_t major = parse_number(value.substr(3, value.size() - 5)).value_or(0);
  const size_t minor = kDigits.find(value[value.size() - 2]), stepping = kDigits.find(value.back());
  machine.setup.target_version = major * 10000 + minor * 100 + stepping;
  return major > 0 && minor != kDigits.npos && stepping != kDigits.npos;
}

bool set_fault(Machine& machine, std::string_view value) {
  const size_t colon = value.find(':');
  InjectedFault& fault = machine.fault.emplace();
  if (colon != value.npos) fault.kernel = parse_number(value.substr(colon + 1)).value_or(0);
  return fault.kernel > 0 && choose(fault.kind, value.substr(0, colon),
                                    {"memory", "instruction", "lost", "hang", "skip"});
}

struct Setting {
  std::string_view key;
  const char* values;
  bool (*apply)(Machine&, std::string_view);
};

constexpr Setting kSettings[] = {
    {"memory", "a size from 16M to 1024G, such as 512M or 8G", set_memory},
    {"bar", "large or small", set_bar},
    {"seed", "a whole number", set_seed},
    {"peers", "xgmi, pcie, none or unlisted", set_peers},
    {"races", "on or off", set_races},
    {"any_writer", "a part of kernels' names, such as scatter", set_any_writer},
    {"system", "linux, no-card or wsl", set_system},
    {"driver", "amdgpu, graphics, none, radeon or vfio-pci", set_driver},
    {"kfd", "open, missing or forbidden", set_node<&Setup::kfd>},
    {"render", "open, missing or forbidden", set_node<&Setup::render>},
    {"queues", "free or none", set_queues},
    {"save_area", "checked or unchecked", set_save_area},
    {"preemption", "on or off", set_preemption},
    {"group", "a group's number", set_group},
    {"target", "a name such as gfx803", set_target},
    {"fault", "memory, instruction, lost, hang or skip, and :N for the Nth kernel", set_fault},
};

void add_cards(Machine& machine, std::string_view item) {
  const size_t colon = item.find(':');
  const Card& card = find_row(kCards, &Card::target, item.substr(0, colon), "card");
  const auto count = colon == item.npos ? 1 : parse_number(item.substr(colon + 1)).value_or(0);
  if (count == 0 || count > kMaxCards - machine.cards.size()) {
    reject("wrong count in", item, "a machine has 1 to " + std::to_string(kMaxCards) + " cards");
  }
  machine.cards.insert(machine.cards.end(), count, &card);
}

void apply_setting(Machine& machine, std::string_view item) {
  const size_t equals = item.find('=');
  const Setting& setting = find_row(kSettings, &Setting::key, item.substr(0, equals), "setting");
  if (equals == item.npos || !setting.apply(machine, item.substr(equals + 1))) {
    reject("wrong setting", item, std::string(setting.key) + " is " + setting.values);
  }
}

Machine parse_machine(std::string_view cards, const std::vector<std::string>& settings) {
  Machine machine;
  for (const std::string& item : split(cards, ',')) add_cards(machine, item);
  for (const std::string& item : settings) apply_setting(machine, item);
  return machine;
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

}  // namespace

uint64_t Machine::hive_of(size_t gpu) const {
  const Card* card = cards[gpu];
  const bool joined =
      best_link == Link::Xgmi && card->unit.xgmi_engines > 0 && std::ranges::count(cards, card) > 1;
  return joined ? card->target_version() : 0;
}

// Over PCIe, a card reaches another's memory as the CPU does: through its BAR.
Link Machine::link(size_t from, size_t to) const {
  if (hive_of(from) != 0 && hive_of(from) == hive_of(to)) return Link::Xgmi;
  return best_link != Link::None && large_bar && lists_pcie_peers ? Link::Pcie : Link::None;
}

void export_machine(const std::string& cards, const std::vector<std::string>& settings,
                    const std::string& stats_path) {
  parse_machine(cards, settings);
  std::string joined;
  for (const std::string& item : settings) joined += item + ' ';
  setenv(kCardsVariable, cards.c_str(), 1);
  setenv(kSettingsVariable, joined.c_str(), 1);
  setenv(kStatsVariable, stats_path.c_str(), 1);
}

Machine import_machine() {
  std::vector<std::string> settings = split(variable(kSettingsVariable), ' ');
  std::erase(settings, "");
  try {
    Machine machine = parse_machine(variable(kCardsVariable), settings);
    machine.stats_path = variable(kStatsVariable);
    return machine;
  } catch (const std::invalid_argument&) {
    return {};
  }
}

}  // namespace kermes::sim
