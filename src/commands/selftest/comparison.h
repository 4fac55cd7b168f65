// Holding a device to what the host makes of the same random inputs.
#pragma once

#include "commands/array.h"
#include "commands/selftest/selftest.h"

namespace kermes::commands::selftest {

using Arrays = std::vector<Array>;

// Floats are whole numbers from -3 to 3, whose sums are exact in any order, or fractions from -1
// to 1. Integers take any value.
enum class Floats { Whole, Fractions };

// With neither, results must be equal.
struct Tolerance {
  uint64_t ulps = 0;
  double share = 0;  // Of the largest element of the right result.
};

struct Comparison {
  std::vector<ir::Type> inputs;
  Floats floats = Floats::Whole;
  Tolerance tolerance;
  std::function<Arrays(const Arrays& inputs)> on_device, on_host;
};

Trial trial_of(Comparison comparison);

// Compares what the device and Kermes's host back end make of a StableHLO program.
Test program_test(const Setup& setup, std::string group, std::string name, std::string program,
                  Floats floats = Floats::Whole, Tolerance tolerance = {});

}  // namespace kermes::commands::selftest
