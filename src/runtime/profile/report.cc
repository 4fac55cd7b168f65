#include "runtime/profile/report.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "support/text.h"

namespace kermes::runtime {
namespace {

constexpr size_t kLongestTrace = 500'000;  // About 100 MB of JSON.

std::string fixed(double number, int decimals) {
  std::array<char, 48> text{};
  std::snprintf(text.data(), text.size(), "%.*f", decimals, number);
  std::ranges::replace(text, ',', '.');  // The process may have any locale.
  return text.data();
}

using Line = std::array<std::string, 8>;

std::string in_columns(const std::vector<Line>& lines) {
  constexpr size_t kNumbers = 4;  // The columns that are set to the right.
  std::array<size_t, std::tuple_size_v<Line>> widths{};
  for (const Line& line : lines) {
    for (size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], line[i].size());
  }
  std::string text;
  for (const Line& line : lines) {
    for (size_t i = 0; i < line.size(); ++i) {
      std::string padding(widths[i] - line[i].size(), ' ');
      text += (i < kNumbers ? padding + line[i] : line[i] + padding) + "  ";
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

}  // namespace

void ProfileReport::add(const Launch& launch) {
  ++rows[launch.row].launches;
  rows[launch.row].seconds += launch.seconds;
  if (launches.size() < kLongestTrace) launches.push_back(launch);
}

std::string ProfileReport::table() const {
  std::vector<std::string> tables;
  for (const auto& [device, kind] : devices) {
    std::multimap<double, const Row*, std::greater<>> slowest_first;
    Row total;
    for (const Row& row : rows) {
      if (row.device != device || row.launches == 0) continue;
      slowest_first.emplace(row.seconds, &row);
      total.launches += row.launches;
      total.seconds += row.seconds;
    }
    std::vector<Line> lines = {
        {"Share", "Total ms", "Launches", "Mean us", "Program", "Kernel", "Result", "Source"}};
    for (auto [seconds, row] : slowest_first) {
      lines.push_back({fixed(seconds > 0 ? 100 * seconds / total.seconds : 0, 1) + '%',
                       fixed(seconds * 1e3, 3), to_string(row->launches),
                       fixed(seconds * 1e6 / static_cast<double>(row->launches), 1), row->program,
                       row->kernel, row->result, row->source});
    }
    tables.push_back(cat("Device ", device, ", ", kind, ": ", total.launches, " launches in ",
                         fixed(total.seconds * 1e3, 3), " ms\n\n", in_columns(lines)));
  }
  if (launches.size() == kLongestTrace) {
    tables.push_back(cat("The trace holds only the first ", kLongestTrace, " launches.\n"));
  }
  return join(tables, "\n");
}

std::string ProfileReport::trace() const {
  using Json = nlohmann::ordered_json;
  // One event at a time, since a tree of them all would take several times the text's memory.
  std::vector<std::string> events;
  auto add = [&](Json event, int device) {
    event["pid"] = 1;
    event["tid"] = device + 1;  // Perfetto takes thread 0 for the kernel's idle task.
    events.push_back(event.dump(-1, ' ', false, Json::error_handler_t::replace));
  };
  add({{"ph", "M"}, {"name", "process_name"}, {"args", {{"name", "Kermes"}}}}, 0);
  for (const auto& [device, kind] : devices) {
    add({{"ph", "M"},
         {"name", "thread_name"},
         {"args", {{"name", cat("Device ", device, ", ", kind)}}}},
        device);
  }
  // In whole nanoseconds, and in order: a viewer drops a slice that overlaps the one before. They
  // are one apart, because older releases of Perfetto round a time down as they read it.
  std::map<int, int64_t> ends;
  for (const Launch& launch : launches) {
    const Row& row = rows[launch.row];
    int64_t start = std::max(ends[row.device], static_cast<int64_t>(launch.start * 1e9));
    auto length = static_cast<int64_t>(launch.seconds * 1e9);
    ends[row.device] = start + length + 1;
    add({{"ph", "X"},
         {"name", cat(row.program, '/', row.kernel)},
         {"ts", static_cast<double>(start) / 1e3},
         {"dur", static_cast<double>(length) / 1e3},
         {"args", {{"result", row.result}, {"source", row.source}}}},
        row.device);
  }
  return cat("{\"traceEvents\":[", join(events, ",\n"), "]}\n");
}

}  // namespace kermes::runtime
