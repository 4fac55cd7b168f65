// How an instruction stops its kernel. The run loop catches a Stop and makes a Fault of it.
#pragma once

#include <cstdint>
#include <string>

#include "isa/dispatch.h"

namespace kermes::sim::isa {

struct Stop {
  FaultKind kind;
  std::string reason;
  uint64_t address = 0;
  uint64_t pc = 0;  // of the instruction at fault, if that is not the one now running
};

[[noreturn]] void unsupported(std::string_view what);

std::string hex(uint64_t value);

}  // namespace kermes::sim::isa
