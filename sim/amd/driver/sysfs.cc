#include "driver/sysfs.h"

#include <algorithm>

#include "driver/fault.h"
#include "driver/topology.h"

namespace kermes::sim {
namespace {

using Files = std::map<std::string, std::string>;

constexpr std::string_view kTopology = "/sys/devices/virtual/kfd/kfd";
constexpr std::string_view kTopologyLink = "/sys/class/kfd/kfd";
constexpr std::string_view kModule = "/sys/module/amdgpu";
constexpr std::string_view kRenderDevice = "/sys/class/drm/renderD";
constexpr std::string_view kPciBus = "/sys/bus/pci/devices";
// In a domain of their own, so that real devices can still be reached by name.
constexpr std::string_view kPciDevice = "/sys/bus/pci/devices/ffff:";

std::string driver_line(KernelDriver driver) {
  if (driver == KernelDriver::None) return "";
  if (driver == KernelDriver::Radeon) return "DRIVER=radeon\n";
  return driver == KernelDriver::Vfio ? "DRIVER=vfio-pci\n" : "DRIVER=amdgpu\n";
}

void add_pci_device(Files& files, size_t gpu, KernelDriver driver) {
  const std::string device = std::string(kPciDevice) + hex(0x101 + gpu).substr(3) + ":00.0";
  files[device + "/vendor"] = "0x1002\n";
  files[device + "/class"] = "0x030000\n";
  files[device + "/uevent"] = driver_line(driver) + "PCI_CLASS=30000\n";
}

// The readings never change, but differ from card to card.
void add_sensors(Files& files, size_t gpu) {
  const std::string device =
      std::string(kRenderDevice) + std::to_string(kFirstRenderMinor + gpu) + "/device";
  const std::string monitor = device + "/hwmon/hwmon" + std::to_string(gpu);
  files[device + "/gpu_busy_percent"] = std::to_string(gpu) + '\n';
  files[monitor + "/temp1_input"] = std::to_string((40 + gpu) * 1000) + '\n';
  files[monitor + "/power1_average"] = std::to_string((20 + gpu) * 1'000'000) + '\n';
}

}  // namespace

bool is_sysfs_path(std::string_view path) {
  const auto roots = {kTopology, kTopologyLink, kModule, kRenderDevice, kPciDevice};
  return path == kPciBus ||
         std::ranges::any_of(roots, [&](std::string_view root) { return path.starts_with(root); });
}

Files sysfs_files(const Machine& machine) {
  const Setup& setup = machine.setup;
  Files files;
  for (size_t gpu = 0; gpu < machine.cards.size(); ++gpu) {
    if (setup.has_cards()) add_pci_device(files, gpu, setup.driver);
    if (setup.has_amdgpu()) add_sensors(files, gpu);
  }
  if (setup.has_amdgpu()) {
    files[std::string(kModule) + "/initstate"] = "live\n";
    files[std::string(kModule) + "/parameters/cwsr_enable"] = setup.preempts ? "1\n" : "0\n";
  }
  if (!setup.computes()) return files;
  for (const auto& [path, text] : topology_files(machine)) {
    for (std::string_view root : {kTopology, kTopologyLink}) files[std::string(root) + path] = text;
  }
  return files;
}

}  // namespace kermes::sim
