#include "commands/doctor.h"

#include "commands/smoke_test.h"
#include "runtime/backend.h"
#include "runtime/discovery/vendors.h"
#include "runtime/hsa/library_choice.h"
#include "runtime/hsa/sysfs.h"

namespace kermes::commands {
namespace {

namespace diagnoses = runtime::diagnoses;

constexpr double kPatienceSeconds = 30;

void tell(DoctorListener& listener, std::string_view backend, const runtime::Diagnosis& diagnosis,
          bool is_fault = true) {
  listener.diagnosis({backend, diagnosis.name, diagnosis.cause, diagnosis.cure, is_fault});
}

std::vector<int> peers_of(const runtime::Device& device, const runtime::Discovery& found) {
  std::vector<int> peers;
  for (const auto& other : found.devices) {
    if (other.get() != &device && device.reaches(*other)) {
      peers.push_back(other->info().hardware_id);
    }
  }
  return peers;
}

void examine(std::string_view backend, const runtime::Discovery& found, DoctorListener& listener) {
  for (const auto& device : found.devices) {
    const runtime::DeviceInfo& info = device->info();
    runtime::hsa::Sensors sensors;
    if (found.sysfs_folders.contains(info.hardware_id)) {
      sensors = runtime::hsa::read_sensors(found.sysfs_folders.at(info.hardware_id));
    }
    std::optional<std::string> failure = smoke_test(device);
    listener.device({backend, info.kind, info.target, info.hardware_id, info.compute_units,
                     info.memory_bytes, sensors.celsius, sensors.watts, sensors.load_percent,
                     !failure, peers_of(*device, found)});
    if (!failure) continue;
    tell(listener, backend,
         {diagnoses::kCheckFailed,
          cat(backend, ' ', info.hardware_id, " failed a small computation: ", *failure),
          "Report it, with the output of `kermes selftest` and of `sudo dmesg | tail -50`"});
  }
}

void report_machine(DoctorListener& listener) {
  Options options = read_options();
  options.preallocate = false;
  options.cache_dir.clear();  // The compiler is under test too.
  if (options.timeout == 0) options.timeout = kPatienceSeconds;
  set_log_level(options.log);

  for (const std::string& target : runtime::hsa::beyond_bundled_library()) {
    listener.needs_newer_rocr(target);
  }
  for (const runtime::Vendor& vendor : runtime::vendors()) {
    Options own = options;
    if (!vendor.is_chosen_by(options)) own.visible_devices.reset();  // Those are another's numbers.
    runtime::Discovery found = vendor.open_cards(own);
    listener.software({vendor.name, found.driver, found.library, found.library_reason});
    for (const runtime::Diagnosis& problem : found.problems) tell(listener, vendor.name, problem);
    if (found.absence)
      tell(listener, vendor.name, *found.absence, options.backend == vendor.backend);
    for (const runtime::Diagnosis& note : found.notes) tell(listener, vendor.name, note, false);
    examine(vendor.name, found, listener);
  }
  options.backend = Options::Backend::Host;
  options.visible_devices.reset();
  examine("host", {.devices = runtime::open_devices(options)}, listener);
}

}  // namespace
}  // namespace kermes::commands

extern "C" [[gnu::visibility("default")]] void kermes_doctor_report(
    kermes::commands::DoctorListener* listener) noexcept {
  try {
    kermes::commands::report_machine(*listener);
  } catch (const std::exception& error) {
    listener->diagnosis(
        {.name = kermes::runtime::diagnoses::kBadOption,
         .cause = error.what(),
         .cure = "Correct it or `unset` it; `env | grep ^KERMES_` shows what is set",
         .is_fault = true});
  }
}
