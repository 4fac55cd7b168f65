#include "isa/stop.h"

#include <charconv>

namespace kermes::sim::isa {

void unsupported(std::string_view what) {
  throw Stop{FaultKind::IllegalInstruction, "the simulator does not know " + std::string(what)};
}

std::string hex(uint64_t value) {
  char digits[16];
  return "0x" + std::string(digits, std::to_chars(digits, digits + 16, value, 16).ptr);
}

}  // namespace kermes::sim::isa
