// The kernel descriptor, and the state in which it has a wave start.
#pragma once

#include "isa/dispatch.h"
#include "isa/family.h"
#include "isa/wave.h"

namespace kermes::sim::isa {

using Index3 = std::array<uint32_t, 3>;

// As LLVM's AMDGPUUsage lays it out. ROCr's own kernels have the older amd_kernel_code_t, which
// agrees on every field that hardware reads.
struct Descriptor {
  static std::optional<Descriptor> read(const AddressSpace& memory, uint64_t address);

  KernelInfo info(const Family& family) const;

  // Where waves start, counted from the descriptor.
  int64_t start_offset(const Family& family) const;
  // The arguments that firmware puts in each wave's SGPRs.
  std::vector<uint32_t> preload(const Family& family, uint64_t kernarg, GlobalMemory& memory) const;

  // Sets the registers of the wave `wave.number` of the workgroup `id`, which has `shape`.
  void start(Wave& wave, const Family& family, const Dispatch& dispatch,
             std::span<const uint32_t> preloaded, const Index3& id, const Index3& shape) const;

  uint32_t group_segment_bytes;
  uint32_t private_segment_bytes;
  uint32_t kernarg_bytes;
  uint32_t reserved0;
  int64_t entry_offset;
  uint32_t reserved1[5];
  uint32_t rsrc3;
  uint32_t rsrc1;
  uint32_t rsrc2;
  uint16_t properties;
  uint16_t kernarg_preload;  // how many words in 7 bits, and then the first
  uint32_t reserved2;
};
static_assert(sizeof(Descriptor) == 64);

}  // namespace kermes::sim::isa
