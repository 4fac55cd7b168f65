// What an access to shared memory touches, and how it loads the banks.
//
// A kernel repeats a few patterns of addresses at many offsets, so each is worked out once.
#pragma once

#include <vector>

#include "isa/banks.h"

namespace kermes::sim::isa {

struct Footprint {
  // Bytes counted from the access's origin. Runs may overlap.
  struct Run {
    int32_t start;
    uint32_t size;
  };

  // The first lane's address, rounded down so far that the banks see the same pattern from there.
  static uint32_t origin(const Access& access) { return access.address[0] & ~15U; }

  // Valid until the next call on this thread.
  static const Footprint& of(const Access& access, Banks banks);

  std::vector<Run> runs;
  uint32_t conflicts = 0;  // extra passes through the banks
};

}  // namespace kermes::sim::isa
