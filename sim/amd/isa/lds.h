// A workgroup's shared memory, with its checks for bounds and races.
//
// Between two barriers each wave has one turn, so a race is a clash between what the running wave
// does to a byte and what the waves before it did.
#pragma once

#include <vector>

#include "isa/access.h"
#include "isa/banks.h"
#include "isa/dispatch.h"

namespace kermes::sim::isa {

class Lds {
 public:
  Lds(uint32_t size, Banks banks, Counters& counters);

  void begin_workgroup();
  void end_turn();
  void pass_barrier();

  // Fills in the host pointers of an access whose addresses count from the start of this memory.
  void resolve(Access& access);

 private:
  // A read of bytes that another wave updated atomically. It is innocent if it starts a
  // compare-and-swap loop, which shows only later.
  struct Suspect {
    uint32_t address;
    uint64_t pc;
  };

  // Finds the lane that is out of bounds or races, if one does.
  void examine(const Access& access);

  uint32_t size_;
  Banks banks_;
  Counters& counters_;
  std::vector<uint32_t> words_;
  // For each byte, the Intents of the running wave, and four bits higher those of earlier waves.
  std::vector<uint8_t> history_;
  bool touched_ = false;  // in this turn
  std::vector<Suspect> suspects_;
};

}  // namespace kermes::sim::isa
