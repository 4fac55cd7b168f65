#include <format>
#include <span>

#include "cli/commands.h"
#include "cli/job.h"
#include "cli/report.h"
#include "support/text.h"

namespace kermes::cli {
namespace {

constexpr size_t kKernelsShown = 20, kArraysShown = 10;

// In the largest of the units that leaves at least one.
std::string scaled(const Json& value, double step, std::span<const char* const> units) {
  if (value.is_null()) return "-";
  double number = value;
  size_t unit = 0;
  for (; number >= step && unit + 1 < units.size(); ++unit) number /= step;
  return unit == 0 ? std::format("{:.0f}{}", number, units[0]) : amount(number, units[unit]);
}

std::string bytes(const Json& value) {
  return scaled(value, 1024, {{" B", " KiB", " MiB", " GiB", " TiB"}});
}
std::string count(const Json& value) {
  return scaled(value, 1000, {{"", " k", " M", " G", " T", " P"}});
}
std::string duration(const Json& seconds) {
  return scaled(seconds.is_null() ? seconds : Json(1e6 * seconds.get<double>()), 1000,
                {{" us", " ms", " s"}});
}
std::string words(const Json& value) { return value.is_null() ? "-" : text(value); }

void print_summary(const Json& report) {
  const Json& card = report["card_memory_bytes"];
  std::string fits =
      report["peak_memory_bytes"] < card ? ", which fits the " : ", which DOES NOT FIT the ";
  print_field("Target", text(report["target"]));
  print_field("Memory", bytes(report["peak_memory_bytes"]) +
                            (card.is_null() ? "" : cat(fits, bytes(card), " of the usual card")));
  print_field("Of that",
              cat(bytes(report["argument_bytes"]), " of arguments, ", bytes(report["result_bytes"]),
                  " of results and ", bytes(report["temporary_bytes"]), " of temporaries"));
  print_field("Work", cat(report["launches"].get<int64_t>(), " launches, ", count(report["flops"]),
                          " flops and ", bytes(report["bytes"]), " moved"));
  if (!report["estimated_seconds"].is_null()) {
    print_field("Time",
                duration(report["estimated_seconds"]) + ", as an estimate. Nothing was run");
  }
  if (report["depends_on_data"]) {
    print_field("Note", "A loop whose trips depend on data counts once, and so does every branch");
  }
  if (report["is_endless"]) print_field("Note", "Loops count only their first 2^40 trips");
  if (report["communicates"]) print_field("Note", "Transfers to the host are not counted");
}

void print_kernels(const Json& kernels) {
  static constexpr char kRow[] = "{:<16} {:>9} {:>8} {:>9} {:>10} {:>8} {:>10}  {:<12}{}";
  std::puts(std::format(kRow, "Kernel", "Launches", "Flops", "Bytes", "Occupancy", "Spills",
                        "Estimated", "Limit", "Source")
                .c_str());
  for (size_t i = 0; i < std::min(kernels.size(), kKernelsShown); ++i) {
    const Json& x = kernels[i];
    std::string occupancy =
        x["occupancy"].is_null() ? "-" : std::format("{:.0f}%", 100 * x["occupancy"].get<double>());
    std::puts(std::format(kRow, text(x["name"]), x["launches"].get<int64_t>(), count(x["flops"]),
                          bytes(x["bytes"]), occupancy, bytes(x["spilled_bytes"]),
                          duration(x["estimated_seconds"]), words(x["limit"]), words(x["source"]))
                  .c_str());
  }
  if (kernels.size() > kKernelsShown) std::printf("and %zu more\n", kernels.size() - kKernelsShown);
}

void print_arrays(const Json& arrays) {
  static constexpr char kRow[] = "{:<36}{:>10}  {:<17}{}";
  std::puts(std::format(kRow, "Live at the peak", "Bytes", "Made by", "Source").c_str());
  for (size_t i = 0; i < std::min(arrays.size(), kArraysShown); ++i) {
    const Json& x = arrays[i];
    std::puts(
        std::format(kRow, text(x["type"]), bytes(x["bytes"]), text(x["kernel"]), words(x["source"]))
            .c_str());
  }
  if (arrays.size() > kArraysShown) std::printf("and %zu more\n", arrays.size() - kArraysShown);
}

}  // namespace

int explain(const ExplainArguments& arguments) {
  Job job;
  load_commands()->explain({arguments.program, read_file(arguments.program)}, arguments.target,
                           job);
  job.require_success();
  const Json report = Json::parse(job.outputs[0]);
  if (arguments.as_json) {
    print_json(report);
    return kSuccess;
  }
  print_summary(report);
  std::puts("");
  print_kernels(report["kernels"]);
  if (!report["live_at_peak"].empty()) {
    std::puts("");
    print_arrays(report["live_at_peak"]);
  }
  return kSuccess;
}

}  // namespace kermes::cli
