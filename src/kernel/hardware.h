// What the compiler and the runtime know of a processor. Nothing else tests a card's name, family
// or vendor: whatever differs between cards is a field here, and its values are in hardware.cc.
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
  int64_t l1_bytes = 32 << 10;   // Of data, for each core.
  int64_t l2_bytes = 512 << 10;  // For each core.
  // Multiply-adds that must be under way to keep a core busy: two units, of four cycles each.
  int sums_in_flight = 8;
  int threads = 1;

  bool has(std::string_view feature) const;
};

// What a GPU's kernels are compiled to.
enum class Isa { Amdgpu, Ptx };

// Which rows of matrix.cc a GPU has.
enum class MatrixUnit {
  None,
  PackedDots,
  MfmaCdna1,
  MfmaCdna2,
  MfmaCdna3,
  MfmaCdna4,
  WmmaRdna3,
  WmmaRdna4,
  MmaTuring,
  MmaAmpere,
};

// Choices that change speed, and never results beyond the order of a sum.
struct GpuTuning {
  // The most results in a tile of a 16-bit or 8-bit product on matrix cores, whose sums must leave
  // a thread the registers for its operands.
  int largest_tile = 256 * 256;
  // How much of a product's next panels a thread fetches at once, if its sums take half of its
  // registers.
  int fetch_bytes_beside_full_tile = 128;
  // How many ordinary workgroups of a product should fit in a compute unit's shared memory, so that
  // one works while another waits.
  int groups_in_shared_memory = 2;
  int attention_threads = 512;  // The most, on matrix cores: registers bound it.
};

// Dense matrix products, for each compute unit and cycle, by the vendor's figures. A multiply-add
// is two. 0 where there is no instruction, or the rate differs between products made of one chip.
struct PeakOperations {
  int f32 = 0, f16 = 0, bf16 = 0, i8 = 0, f64 = 0;
};

// What one compute unit can hold at once, besides its shared memory. From the vendors' manuals.
struct UnitCapacity {
  int threads = 2048;
  int registers = 64 << 10;  // Of 32 bits.
};

// The cost model's constants. tests/unit/cost/ fits them to real cards' timings.
struct GpuTiming {
  // From chains of kernels that stream an array.
  double launch_microseconds = 0;    // Of a kernel that waits for the one before it.
  double share_of_bandwidth = 1;     // Of the data sheet's, that a stream reaches.
  double cache_bytes_per_cycle = 1;  // The last-level cache's rate, for each compute unit.
  // From matrix products.
  double share_of_peak = 1;          // That a kernel's arithmetic reaches.
  double fetch_bytes_per_cycle = 1;  // Between the caches and one compute unit.
  double wait_cycles = 0;            // For a load that nothing overlaps.
};

struct GpuFamily {
  std::string_view family;  // Cards of one share an encoding, though some have more instructions.
  Isa isa = Isa::Amdgpu;
  int wave_size = 64;
  int64_t shared_bytes = 64 << 10;  // For each workgroup.
  MatrixUnit matrix_unit = MatrixUnit::None;
  PeakOperations peak;
  int units_per_chiplet = 0;  // That share an L2 cache. 0 if all do.

  bool loads_unaligned_vectors = true;
  bool has_async_copies = false;  // From global memory to shared, past the registers.
  bool has_row_xor = false;       // DPP's row_xmask, and permlanex16.
  bool sums_need_agprs = false;   // A matrix instruction accumulates in registers of their own.
  // Before Linux 6.14 the L2 cache holds host memory, and so the arguments of earlier launches.
  bool caches_kernel_arguments = false;
  // Hardware ends a packet, and the firmware does not move the queue's read index for each.
  bool read_index_lags = false;

  GpuTuning tuning;
  UnitCapacity capacity;
  GpuTiming timing;
};

struct Gpu : GpuFamily {
  std::string name;  // Such as "gfx1100" or "sm_90".
  int compute_units = 1;
  // For each cycle of the memory clock that the driver reports. 0 for an integrated card, whose
  // memory may be of any kind.
  int memory_transfers = 0;
  // Of the target's largest card, from its maker's data sheet. Only estimates use them.
  int clock_mhz = 1000;
  int gigabytes_per_second = 100;
  int memory_gib = 0;  // 0 for an integrated card.
  int cache_mib = 0;   // The last level: the L2, or AMD's Infinity Cache.
};

std::span<const Gpu> known_gpus();

// The row of the table of cards for an ISA name. Throws Unimplemented, listing those known.
Gpu find_gpu(std::string_view name);

}  // namespace kermes::kernel
