// Finding and opening the devices that the options ask for.
#pragma once

#include <span>

#include "runtime/discovery/discovery.h"

namespace kermes::runtime {

// A vendor of cards.
struct Vendor {
  Options::Backend backend;
  std::string_view name;  // As the option `backend` has it.
  bool is_automatic;      // Whether backend=auto looks for its cards.
  Discovery (*open_cards)(const Options& options);

  bool is_chosen_by(const Options& options) const {
    return options.backend == backend ||
           (options.backend == Options::Backend::Auto && is_automatic);
  }
};

// In order of preference.
std::span<const Vendor> vendors();

// At least one, all of one back end. Also sets the log level, and logs each problem as a warning.
// If the options name a vendor and none of its cards is usable, throws FailedPrecondition with the
// diagnoses.
std::vector<std::shared_ptr<Device>> open_devices(const Options& options);

}  // namespace kermes::runtime
