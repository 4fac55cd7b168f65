// What a card's driver says of its speed.
#pragma once

#include <string>

namespace kermes::runtime {

// A number is 0 if the driver does not tell.
struct Ratings {
  std::string chip;  // Such as "gfx942" or "sm_120". It may be newer than the target.
  double clock_hz = 0;
  double memory_clock_hz = 0;
  int memory_bits = 0;  // The width of the bus.
};

}  // namespace kermes::runtime
