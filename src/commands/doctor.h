// An entry point of the library beside the C API, through which `kermes doctor` learns what PJRT
// has no call for. The two are built together, but each has its own C++ runtime: only views and
// numbers pass between them, and a listener must not throw.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace kermes::commands {

// One vendor's driver and runtime. What is not known is empty.
struct ReportedSoftware {
  std::string_view backend, driver, library, library_reason;
};

struct ReportedDevice {
  std::string_view backend, kind, target;
  int hardware_id, compute_units;
  int64_t memory_bytes;
  std::optional<double> celsius, watts, load_percent;
  bool computes_right;
  std::span<const int> peers;  // The hardware ids of those that it copies from directly.
};

// As in runtime/discovery/diagnosis.h.
struct ReportedDiagnosis {
  std::string_view backend, name, cause, cure;
  bool is_fault;  // Otherwise it says why there is no card, or why one is left out.
};

class DoctorListener {
 public:
  virtual void software(const ReportedSoftware& software) = 0;
  virtual void needs_newer_rocr(std::string_view target) = 0;  // Than the bundled one.
  virtual void device(const ReportedDevice& device) = 0;
  virtual void diagnosis(const ReportedDiagnosis& diagnosis) = 0;

 protected:
  ~DoctorListener() = default;
};

}  // namespace kermes::commands

// Opens the devices of every back end, with the options in the environment, and tests each.
extern "C" void kermes_doctor_report(kermes::commands::DoctorListener* listener) noexcept;
