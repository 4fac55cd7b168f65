// Runs a kernel. Each thread goes its own way until it must wait for others, as the manual allows
// from sm_70 on, so code that counts on a warp's lanes being in step fails here.
#pragma once

#include <span>

#include "ptx/memory.h"

namespace ptx {

inline constexpr int kLanes = 32;

struct Launch {
  unsigned blocks = 1, threads = 1, shared_bytes = 0;
  std::vector<Word> arguments;
};

// Throws Fault.
void run(const Program& program, const Launch& launch, GlobalMemory& memory);

// An `mma`, given the registers of each lane.
void multiply(const Instruction& mma, std::span<Word* const, kLanes> lanes);

}  // namespace ptx
