#include "runtime/discovery/discovery.h"

#include "runtime/cuda/discovery.h"
#include "runtime/host/backend.h"
#include "runtime/hsa/discovery.h"

namespace kermes::runtime {
namespace {

constexpr Maker kMakers[] = {
    {Options::Backend::Amd, "amd", /*is_automatic=*/true, hsa::open_cards},
    {Options::Backend::Nvidia, "nvidia", /*is_automatic=*/false, cuda::open_cards},
};

std::vector<std::shared_ptr<Device>> open_cards(const Options& options) {
  for (const Maker& maker : kMakers) {
    if (!maker.is_chosen_by(options)) continue;
    Findings found = maker.open_cards(options);
    if (options.backend == maker.backend && found.devices.empty()) {
      fail(ErrorCode::FailedPrecondition, "backend ", maker.name, ": no usable card: ",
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

std::span<const Maker> makers() { return kMakers; }

Discovery open_devices(const Options& options) {
  set_log_level(options.log);
  Discovery found{open_cards(options)};
  if (found.devices.empty()) {
    for (int i = 0; i < options.host_devices; ++i) {
      found.devices.push_back(Device::open(host::make_backend(i), options));
    }
  }
  for (const auto& device : found.devices) {
    log(LogLevel::Info, "opened device ", device->info().hardware_id, ": ", device->info().kind);
  }
  return found;
}

}  // namespace kermes::runtime
