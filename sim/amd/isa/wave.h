// All the state of one wave.
#pragma once

#include <vector>

#include "isa/global_memory.h"
#include "isa/lds.h"
#include "isa/registers.h"
#include "isa/wait_counters.h"

namespace kermes::sim::isa {

class Instruction;

// What the run loop does after an instruction.
enum class Flow : uint8_t { Next, Jump, Barrier, End };

struct Wave {
  // The low byte of the MODE register: rounding in bits 0 to 3, denormals in bits 4 to 7.
  void set_mode(uint32_t value);
  bool flushes_f32() const { return (mode & 0x30) != 0x30; }

  uint64_t pair(uint32_t index) const { return sgpr[index] | uint64_t{sgpr[index + 1]} << 32; }
  void set_pair(uint32_t index, uint64_t value) {
    sgpr[index] = value;
    sgpr[index + 1] = value >> 32;
  }

  // A lane mask takes one register in wave32 and two in wave64.
  uint64_t mask(uint32_t index) const { return lanes == 32 ? sgpr[index] : pair(index); }
  void set_mask(uint32_t index, uint64_t value) {
    sgpr[index] = value;
    if (lanes == 64) sgpr[index + 1] = value >> 32;
  }
  uint64_t exec() const { return mask(kExec); }
  uint64_t all_lanes() const { return ~uint64_t{0} >> (kMaxLanes - lanes); }

  uint32_t lanes = 0;
  uint32_t mode = 0;
  uint32_t indexed_operands = 0;  // those that s_set_gpr_idx_on made relative to M0
  uint64_t jump_target = 0;
  const Instruction* next = nullptr;  // where it goes on after a barrier
  bool has_signalled = false;         // a split barrier, and not yet waited at it
  uint32_t number = 0;                // in its workgroup

  GlobalMemory* memory = nullptr;
  Lds* lds = nullptr;
  uint64_t scratch_address = 0;  // by which buffer instructions know it
  uint32_t scratch_bytes = 0;    // for each lane
  std::vector<uint32_t> scratch;

  std::array<uint32_t, kScalarRegisters> sgpr;
  WaitCounters waits;
  std::array<Row, kVectorRegisters> vgpr;
};

// The bits of a buffer resource, in its second and fourth words, that give each lane its own words.
inline constexpr uint32_t kSwizzleEnable = 1U << 31;
inline constexpr uint32_t kAddLaneNumber = 1U << 23;

}  // namespace kermes::sim::isa
