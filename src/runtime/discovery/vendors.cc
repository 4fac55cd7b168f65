#include "runtime/discovery/vendors.h"

#include "runtime/cuda/discovery.h"
#include "runtime/host/backend.h"
#include "runtime/hsa/discovery.h"

namespace kermes::runtime {
namespace {

constexpr Vendor kVendors[] = {
    {Options::Backend::Amd, "amd", /*is_automatic=*/true, hsa::open_cards},
    {Options::Backend::Nvidia, "nvidia", /*is_automatic=*/false, cuda::open_cards},
};

std::vector<std::shared_ptr<Device>> open_cards(const Options& options) {
  for (const Vendor& vendor : kVendors) {
    if (!vendor.is_chosen_by(options)) continue;
    Discovery found = vendor.open_cards(options);
    if (options.backend == vendor.backend && found.devices.empty()) {
      fail(ErrorCode::FailedPrecondition, "backend ", vendor.name, ": no usable card: ",
           found.absence ? to_string(*found.absence) : join(found.problems, "; "));
    }
    if (found.absence && options.visible_devices) {
      invalid_argument("visible_devices: there is no card ", options.visible_devices->front(),
                       ", nor any other: ", *found.absence);
    }
    for (const Diagnosis& problem : found.problems) log(LogLevel::Warning, problem);
    if (!found.devices.empty()) return found.devices;
  }
  return {};
}

}  // namespace

std::span<const Vendor> vendors() { return kVendors; }

std::vector<std::shared_ptr<Device>> open_devices(const Options& options) {
  set_log_level(options.log);
  std::vector<std::shared_ptr<Device>> devices = open_cards(options);
  if (devices.empty()) {
    for (int i = 0; i < options.host_devices; ++i) {
      devices.push_back(Device::open(host::make_backend(i), options));
    }
  }
  for (const auto& device : devices) {
    log(LogLevel::Info, "opened device ", device->info().hardware_id, ": ", device->info().kind);
  }
  return devices;
}

}  // namespace kermes::runtime
