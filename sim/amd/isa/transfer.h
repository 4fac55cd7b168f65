// What a load, store or atomic does with its data, whichever memory it goes to.
#pragma once

#include <optional>

#include "isa/access.h"
#include "isa/assembly.h"
#include "isa/wave.h"

namespace kermes::sim::isa {

struct Transfer {
  // Reads the instruction's name. Empty if that names no transfer. The caller sets the registers.
  static std::optional<Transfer> decode(const Assembly& assembly);

  // Moves the data of an access whose host pointers are known.
  void run(Wave& wave, const Access& access) const;

  // Not for shared memory, whose atomics say so in their names.
  bool returns() const { return intent == Intent::Read || touch == Touch::AtomicBoth; }

  Intent intent = Intent::Read;
  uint32_t bytes = 0;
  Touch touch = Touch::Read;  // if it goes to global memory
  bool sign_extend = false;
  Part part = Part::Whole;  // of the register that holds the data
  uint64_t (*update)(uint64_t old, uint64_t data, uint64_t expected) = nullptr;

  std::optional<uint32_t> result;
  uint32_t data = 0;
  uint32_t expected = 0;  // of a compare-and-swap
};

}  // namespace kermes::sim::isa
