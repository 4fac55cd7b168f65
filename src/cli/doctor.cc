#include "commands/doctor.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include "cli/commands.h"
#include "cli/installation.h"
#include "cli/report.h"
#include "runtime/discovery/diagnosis.h"
#include "support/error.h"

namespace kermes::cli {
namespace {

// Set by the Python launcher, since only it can tell what its environment holds.
constexpr const char* kFrameworksVariable = "_KERMES_FRAMEWORKS";

class Report final : public commands::DoctorListener {
 public:
  void software(const commands::ReportedSoftware& found) override {
    json["backends"][found.backend] = {{"driver", or_null(found.driver)},
                                       {"library", or_null(found.library)},
                                       {"library_reason", or_null(found.library_reason)}};
    if (found.backend == "amd") json["hsa_library"] = or_null(found.library);
  }

  void needs_newer_rocr(std::string_view target) override {
    json["needs_newer_rocr"].push_back(target);
  }

  void device(const commands::ReportedDevice& device) override {
    json["devices"].push_back({{"backend", device.backend},
                               {"id", device.hardware_id},
                               {"kind", device.kind},
                               {"target", device.target},
                               {"compute_units", device.compute_units},
                               {"memory_bytes", device.memory_bytes},
                               {"temperature_celsius", or_null(device.celsius)},
                               {"power_watts", or_null(device.watts)},
                               {"load_percent", or_null(device.load_percent)},
                               {"check", device.computes_right ? "passed" : "failed"},
                               {"peers", std::vector(device.peers.begin(), device.peers.end())}});
  }

  void diagnosis(const commands::ReportedDiagnosis& found) override {
    json["diagnoses"].push_back({{"name", found.name},
                                 {"cause", found.cause},
                                 {"cure", found.cure},
                                 {"is_problem", found.is_fault}});
    std::string message =
        to_string(runtime::Diagnosis{found.name, cat(found.cause), cat(found.cure)});
    if (found.is_fault) {
      json["problems"].push_back(message);
    } else if (found.backend == "amd" && found.name != runtime::diagnoses::kCardLeftOut) {
      json["no_card"] = message;
    }
  }

  Json json = {{"version", KERMES_VERSION},  {"plugin", nullptr},
               {"hsa_library", nullptr},     {"needs_newer_rocr", Json::array()},
               {"backends", Json::object()}, {"frameworks", Json::object()},
               {"devices", Json::array()},   {"no_card", nullptr},
               {"problems", Json::array()},  {"diagnoses", Json::array()}};
};

void survey_machine(Report& report) {
  try {
    report.json["plugin"] = plugin_path();
    void* plugin = dlopen(plugin_path().c_str(), RTLD_LAZY);
    void* entry = plugin ? dlsym(plugin, "kermes_doctor_report") : nullptr;
    if (!entry) fail(ErrorCode::FailedPrecondition, "the plugin does not load: ", dlerror());
    reinterpret_cast<decltype(&kermes_doctor_report)>(entry)(&report);
  } catch (const Error& error) {
    report.diagnosis({.name = runtime::diagnoses::kBrokenInstallation,
                      .cause = error.what(),
                      .cure = "Run `pip install --force-reinstall` on Kermes's wheel",
                      .is_fault = true});
  }
}

void survey_frameworks(Report& report) {
  const char* found = std::getenv(kFrameworksVariable);
  if (!found) return;
  const Json environment = Json::parse(found);
  report.json["frameworks"] = environment.at("versions");
  for (const Json& diagnosis : environment.at("diagnoses")) {
    report.diagnosis({.name = text(diagnosis.at("name")),
                      .cause = text(diagnosis.at("cause")),
                      .cure = text(diagnosis.at("cure")),
                      .is_fault = diagnosis.at("is_problem").get<bool>()});
  }
}

void print_software(const Json& report) {
  if (!report["plugin"].is_null()) print_field("Plugin", report["plugin"]);
  for (const auto& [backend, software] : report["backends"].items()) {
    if (!software["driver"].is_null()) print_field("Driver", software["driver"]);
    if (software["library"].is_null()) continue;
    const Json& reason = software["library_reason"];
    print_field(
        backend == "amd" ? "ROCr" : "Runtime",
        cat(text(software["library"]), reason.is_null() ? "" : cat(" (", text(reason), ')')));
  }
  if (report["hsa_library"].is_null()) print_field("ROCr", "not loaded");
  if (std::vector<std::string> targets = report["needs_newer_rocr"]; !targets.empty()) {
    std::printf("%-12sCards that need a newer one than the bundled: %s\n", "",
                join(targets).c_str());
  }
  for (const auto& [framework, version] : report["frameworks"].items()) {
    print_field(framework, version.is_null() ? "not installed" : text(version));
  }
}

void print_device(const Json& device) {
  std::printf("  %-4s %d  %s (%d %s, %.1f GiB", text(device["backend"]), device["id"].get<int>(),
              text(device["kind"]), device["compute_units"].get<int>(),
              device["backend"] == "host" ? "threads" : "compute units",
              device["memory_bytes"].get<double>() / (1 << 30));
  for (auto [key, unit] : {std::pair{"temperature_celsius", " °C"},
                           {"power_watts", " W"},
                           {"load_percent", "% busy"}}) {
    if (!device[key].is_null()) std::printf(", %.0f%s", device[key].get<double>(), unit);
  }
  if (std::vector<int> peers = device["peers"]; !peers.empty()) {
    std::printf("; reaches %s", join(peers).c_str());
  }
  std::printf("): check %s\n", text(device["check"]));
}

void print(const Json& report) {
  std::printf("Kermes %s\n", text(report["version"]));
  print_software(report);
  if (!report["devices"].empty()) std::puts("\nDevices:");
  for (const Json& device : report["devices"]) print_device(device);
  for (const Json& diagnosis : report["diagnoses"]) {
    std::printf("\n%s: %s [%s]\n  %s\n", diagnosis["is_problem"] ? "Problem" : "Note",
                text(diagnosis["cause"]), text(diagnosis["name"]), text(diagnosis["cure"]));
  }
  if (!report["diagnoses"].empty()) {
    std::puts("\nEach name in brackets is a section of docs/troubleshooting.md.");
  }
}

}  // namespace

int doctor(bool as_json) {
  Report report;
  survey_machine(report);
  survey_frameworks(report);
  if (as_json) {
    print_json(report.json);
  } else {
    print(report.json);
  }
  return report.json["problems"].empty() ? kSuccess : kFailure;
}

}  // namespace kermes::cli
