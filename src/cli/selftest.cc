#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "cli/commands.h"
#include "cli/job.h"
#include "cli/report.h"
#include "support/text.h"

namespace kermes::cli {
namespace {

using Clock = std::chrono::steady_clock;

// For one test. The option `timeout` would do, but it changes how work is sent to a card.
constexpr std::chrono::seconds kPatience{120};

Json steering_variables() {
  Json variables = Json::object();
  for (char** entry = environ; *entry; ++entry) {
    std::string_view line = *entry, name = line.substr(0, line.find('='));
    for (const char* prefix : {"KERMES_", "HSA_", "ROCR_", "HIP_VISIBLE_", "CUDA_VISIBLE_"}) {
      if (name.starts_with(prefix) && name != line) variables[name] = line.substr(name.size() + 1);
    }
  }
  variables.erase("KERMES_JOB_SECRET");  // The report is for pasting in public.
  return variables;
}

// The tests run on another thread, so that a report comes even if one of them never ends.
class Report final : public commands::SelftestListener, public commands::JobListener {
 public:
  explicit Report(bool is_quick) { json_["quick"] = is_quick; }

  void machine(const commands::SelftestMachine& found) override {
    const std::lock_guard lock(mutex_);
    json_["driver"] = or_null(found.driver);
    json_["library"] = or_null(found.library);
    json_["library_reason"] = or_null(found.library_reason);
    json_["host"] = found.host;
    if (found.kind.empty()) return;
    json_["device"] = {{"kind", found.kind},
                       {"compute_units", found.compute_units},
                       {"memory_bytes", found.memory_bytes}};
  }

  void planned(std::string_view group, std::string_view name) override {
    const std::lock_guard lock(mutex_);
    json_["tests"].push_back({{"group", group},
                              {"name", name},
                              {"check", "not run"},
                              {"runs", 0},
                              {"problem", nullptr}});
  }

  void ended(int runs, std::string_view failure) override {
    const std::lock_guard lock(mutex_);
    record(runs, failure);
    changed_.notify_all();
  }

  void output(std::string_view note) override {
    const std::lock_guard lock(mutex_);
    json_["notes"].push_back(note);
  }

  void problem(std::string_view message) override {
    const std::lock_guard lock(mutex_);
    json_["problems"].push_back(message);
  }

  void close() {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    changed_.notify_all();
  }

  // Returns once the report is closed, or else has stood still for too long.
  Json wait() {
    const Clock::time_point start = Clock::now();
    const bool shows_progress = isatty(STDERR_FILENO) != 0;
    std::unique_lock lock(mutex_);
    while (!is_closed_) {
      const size_t seen = ended_, count = json_["tests"].size();
      if (shows_progress && seen < count) {
        std::fprintf(stderr, "\r\033[K%zu of %zu: %s", seen + 1, count,
                     text(json_["tests"][seen]["name"]));
      }
      if (changed_.wait_for(lock, kPatience, [&] { return is_closed_ || ended_ != seen; }))
        continue;
      const std::string stall = cat("did not end in ", kPatience.count(), " s");
      if (ended_ < json_["tests"].size()) {
        record(0, stall);
      } else {
        json_["problems"].push_back("opening or closing the device " + stall);
      }
      break;
    }
    if (shows_progress) std::fputs("\r\033[K", stderr);
    json_["seconds"] = std::chrono::duration<double>(Clock::now() - start).count();
    return json_;
  }

  bool is_closed() {
    const std::lock_guard lock(mutex_);
    return is_closed_;
  }

 private:
  void record(int runs, std::string_view failure) {
    if (ended_ == json_["tests"].size()) return;  // The last was given up on.
    Json& test = json_["tests"][ended_++];
    test["check"] = failure.empty() ? "passed" : "failed";
    test["runs"] = runs;
    if (failure.empty()) return;
    test["problem"] = failure;
    json_["problems"].push_back(cat(text(test["group"]), ": ", text(test["name"]), ": ", failure));
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  size_t ended_ = 0;
  bool is_closed_ = false;
  Json json_ = {{"version", KERMES_VERSION}, {"quick", false},
                {"device", nullptr},         {"host", nullptr},
                {"driver", nullptr},         {"library", nullptr},
                {"library_reason", nullptr}, {"variables", steering_variables()},
                {"tests", Json::array()},    {"seconds", 0},
                {"notes", Json::array()},    {"problems", Json::array()}};
};

void print_machine(const Json& report) {
  std::printf("Kermes %s selftest%s\n", text(report["version"]), report["quick"] ? " --quick" : "");
  if (const Json& device = report["device"]; !device.is_null()) {
    print_field("Device",
                cat(text(device["kind"]), " (", device["compute_units"].get<int>(),
                    " compute units, ", device["memory_bytes"].get<int64_t>() >> 20, " MiB)"));
  }
  if (!report["host"].is_null()) print_field("Reference", report["host"]);
  if (!report["driver"].is_null()) print_field("Driver", report["driver"]);
  if (const Json& reason = report["library_reason"]; !report["library"].is_null()) {
    print_field("Runtime",
                cat(text(report["library"]), reason.is_null() ? "" : cat(" (", text(reason), ')')));
  }
  for (const auto& [name, value] : report["variables"].items()) {
    print_field("Variable", cat(name, '=', text(value)));
  }
}

void print(const Json& report) {
  print_machine(report);
  Json groups = Json::object();
  for (const Json& test : report["tests"]) {
    Json& count = groups[text(test["group"])][text(test["check"])];
    count = count.is_null() ? 1 : count.get<int>() + 1;
  }
  if (!groups.empty()) std::puts("");
  for (const auto& [group, counts] : groups.items()) {
    std::vector<std::string> parts;
    for (const auto& [check, count] : counts.items())
      parts.push_back(cat(count.get<int>(), ' ', check));
    std::printf("%-21s%s\n", group.c_str(), join(parts).c_str());
  }
  for (const Json& note : report["notes"]) std::printf("\nNote: %s\n", text(note));
  for (const Json& problem : report["problems"]) std::printf("\nFAILED: %s\n", text(problem));
  if (report["problems"].empty()) {
    std::printf("\nAll %zu tests passed, in %.0f s.\n", report["tests"].size(),
                report["seconds"].get<double>());
  } else if (!report["device"].is_null()) {
    std::puts("\nPlease paste this into a bug report, with the output of `sudo dmesg | tail -50`.");
  }
}

}  // namespace

int selftest(bool is_quick, bool as_json) {
  const std::unique_ptr<commands::Commands> library = load_commands();
  Report report(is_quick);
  std::thread tests([&] {
    library->selftest(is_quick, report, report);
    report.close();
  });
  const Json json = report.wait();
  as_json ? print_json(json) : print(json);
  if (!report.is_closed()) {
    std::fflush(stdout);
    std::_Exit(kFailure);  // An ordinary exit would wait for the device.
  }
  tests.join();
  return json["problems"].empty() ? kSuccess : kFailure;
}

}  // namespace kermes::cli
