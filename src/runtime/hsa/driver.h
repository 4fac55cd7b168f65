// What the kernel knows of AMD cards. ROCr gives one status for every reason not to start, and
// says nothing of a card that it skips, so explanations have to come from here.
#pragma once

#include <cstdint>
#include <optional>

#include "runtime/discovery/diagnosis.h"

namespace kermes::runtime::hsa {

struct DriverCard {
  int node = 0;        // In the driver's topology.
  uint32_t id = 0;     // The driver's gpu_id.
  std::string target;  // Such as "gfx1100".
  std::string uuid;    // Such as "GPU-00000000000003E8"; empty if the card has none.
  std::string sysfs_folder;
};

struct Driver {
  std::string version;               // Empty if the driver is not loaded.
  std::vector<DriverCard> cards;     // Those that this process may open, in the driver's order.
  std::vector<Diagnosis> problems;   // Why it may not open the others.
  std::optional<Diagnosis> absence;  // If there is no sign of any card.
};

Driver inspect_driver();

// Whether it is new enough to say which cards can reach one another over PCIe.
bool driver_lists_pcie_peers();

// Whether the driver can take a kernel off a card before its end. That may have been turned off.
bool driver_preempts();

// "gfx90a" for 9, 0 and 10.
std::string target_name(unsigned major, unsigned minor, unsigned stepping);

}  // namespace kermes::runtime::hsa
