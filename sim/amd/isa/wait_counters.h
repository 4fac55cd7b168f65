// Which registers of a wave still wait for memory.
//
// The interpreter finishes every access at once. These counters track what hardware would still
// have in flight, so that a register used before its s_waitcnt can be caught.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "isa/assembly.h"
#include "isa/registers.h"

namespace kermes::sim::isa {

// Consecutive halves of registers: loads may fill the two halves of a VGPR separately.
struct Halves {
  uint16_t first = 0;
  uint16_t count = 0;

  static Halves of(const Operand& operand);
};

// Up to eight consecutive halves, in a form that is tested with one load.
struct Probe {
  uint64_t mask = 0;
  uint32_t first = 0;
};

enum class Queue : uint8_t {
  VectorMemory,  // vmcnt or loadcnt, in order
  Lds,           // lgkmcnt or dscnt, in order
  ScalarMemory,  // lgkmcnt or kmcnt, in any order
};

class WaitCounters {
 public:
  void reset(const Family& family);

  // Starts an access that will write `result`, which may be empty.
  void issue(Queue queue, Halves result = {});

  // Waits until at most `count` accesses of the queue are in flight.
  void wait(Queue queue, uint32_t count);

  bool idle() const { return awaited_ == 0; }

  void check(const Probe& probe) const {
    uint64_t pending;
    std::memcpy(&pending, &pending_[probe.first], sizeof pending);
    if (pending & probe.mask) stop(probe.first + std::countr_zero(pending & probe.mask) / 8);
  }

 private:
  // Hardware stalls before its six-bit counters overflow.
  static constexpr uint32_t kDepth = 64;

  struct Fifo {
    std::array<Halves, kDepth> results;
    uint32_t issued = 0;
    uint32_t retired = 0;
  };

  [[noreturn]] void stop(uint32_t half) const;

  std::array<Fifo, 3> fifos_;
  // For each half, the accesses in flight that write it, all of them in the queue `owner_`.
  std::array<uint8_t, 2 * (kScalarRegisters + kVectorRegisters) + sizeof(uint64_t)> pending_{};
  std::array<Queue, 2 * (kScalarRegisters + kVectorRegisters)> owner_{};
  uint32_t awaited_ = 0;  // the sum of pending_
  bool split_ = false;
};

}  // namespace kermes::sim::isa
