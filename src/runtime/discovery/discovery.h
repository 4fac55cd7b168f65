// What one vendor's back end finds on this machine. Each has a function `open_cards` that returns
// it.
#pragma once

#include <map>
#include <optional>

#include "runtime/device.h"
#include "runtime/discovery/diagnosis.h"

namespace kermes::runtime {

struct Discovery {
  std::vector<std::shared_ptr<Device>> devices;
  // For the cards that are present, but unusable or wrongly set up.
  std::vector<Diagnosis> problems;
  // If there is neither a device nor a problem: why not, which is no fault in itself.
  std::optional<Diagnosis> absence;

  // The rest is for `kermes doctor`, and is empty where it is not known.
  std::vector<Diagnosis> notes;
  std::string driver;
  std::string library, library_reason;       // The vendor's runtime, and why that copy of it.
  std::map<int, std::string> sysfs_folders;  // By hardware id.
};

}  // namespace kermes::runtime
