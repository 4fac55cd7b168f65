#include <cmath>
#include <cstdio>
#include <format>

#include "cli/commands.h"
#include "cli/job.h"
#include "cli/report.h"
#include "support/text.h"

namespace kermes::cli {
namespace {

void print_row(std::string_view name, std::string_view shape, std::string_view measured,
               std::string_view peak, std::string_view share, std::string_view estimate) {
  std::string row = std::format("{:<14} {:<28} {:>17} {:>17} {:>8} {:>17}", name, shape, measured,
                                peak, share, estimate);
  row.erase(row.find_last_not_of(' ') + 1);
  std::puts(row.c_str());
  std::fflush(stdout);
}

// Text is printed as it comes. In JSON, a NaN becomes null.
class Report final : public commands::BenchListener {
 public:
  explicit Report(bool prints) : prints_(prints) {}

  void device(std::string_view kind, int compute_units, double clock_hz) override {
    json["device"] = {
        {"kind", kind}, {"compute_units", compute_units}, {"clock_mhz", clock_hz / 1e6}};
    if (!prints_) return;
    std::printf("Kermes %s on %s (%d %s%s)\n\n", KERMES_VERSION, cat(kind).c_str(), compute_units,
                kind.starts_with("host") ? "threads" : "compute units",
                std::isnan(clock_hz) ? "" : cat(", ", amount(clock_hz / 1e6, " MHz")).c_str());
    print_row("Test", "Size", "Measured", "Peak", "Share",
              kind.starts_with("host") ? "" : "Estimated");
  }

  void result(const commands::BenchResult& result) override {
    bool passed = result.problem.empty();
    double share = result.value / result.peak;
    json["results"].push_back({{"name", result.name},
                               {"size", result.shape},
                               {"check", passed ? "passed" : "failed"},
                               {"seconds", result.seconds},
                               {"value", result.value},
                               {"unit", result.unit},
                               {"peak", result.peak},
                               {"share_of_peak", share},
                               {"estimate", result.estimate}});
    if (!passed) json["problems"].push_back(cat(result.name, ": ", result.problem));
    if (!prints_) return;
    std::string unit = cat(' ', result.unit);
    bool is_rate = result.unit.ends_with("/s");
    print_row(result.name, result.shape, passed ? amount(result.value, unit) : "FAILED",
              is_rate ? amount(result.peak, unit) : "",
              std::isnan(share) ? "" : std::format("{:.1f}%", 100 * share),
              std::isnan(result.estimate) ? "" : amount(result.estimate, unit));
  }

  Json json = {{"version", KERMES_VERSION},
               {"device", nullptr},
               {"results", Json::array()},
               {"problems", Json::array()}};

 private:
  bool prints_;
};

}  // namespace

int bench(bool as_json) {
  Report report(!as_json);
  Job job;
  load_commands_with_device()->bench(report, job);
  job.require_success();
  const Json& problems = report.json["problems"];
  if (as_json) {
    print_json(report.json);
  } else if (problems.empty()) {
    std::puts("\nEvery result was checked, and is right.");
  } else {
    std::printf("\n%s\n", join(problems.get<std::vector<std::string>>(), "\n").c_str());
  }
  return problems.empty() ? kSuccess : kFailure;
}

}  // namespace kermes::cli
