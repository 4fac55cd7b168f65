// What schedules and code generators need to know of a processor.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace kermes::kernel {

struct Cpu {
  std::string name;      // LLVM's, such as "znver3".
  std::string features;  // LLVM's, such as "+avx2,+fma".
  int vector_bytes = 16;
  int vector_registers = 16;
  bool has_fma = false;
  int64_t l2_bytes = 512 << 10;  // For each core.
  int threads = 1;
};

// GPUs of one family have the same matrix instructions. Each vendor's are in order of age.
enum class GpuFamily {
  Vega,
  Cdna1,
  Cdna2,
  Cdna3,
  Cdna4,
  Rdna1,
  Rdna2,
  Rdna3,
  Rdna4,
  Volta,
  Turing,
  Ampere,
  Ada,  // And all later.
};

struct Gpu {
  std::string name;  // Such as "gfx1100" or "sm_90".
  GpuFamily family = GpuFamily::Vega;
  int wave_size = 64;
  int64_t shared_bytes = 64 << 10;  // For each workgroup.
  int compute_units = 1;

  bool is_nvidia() const { return family >= GpuFamily::Volta; }
};

std::span<const Gpu> known_gpus();

// The row of the table of cards for an ISA name. Throws Unimplemented, listing those known.
Gpu find_gpu(std::string_view name);

}  // namespace kermes::kernel
