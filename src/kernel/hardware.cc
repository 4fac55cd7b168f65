#include "kernel/hardware.h"

#include "support/error.h"

namespace kermes::kernel {
namespace {

using enum MatrixUnit;

constexpr GpuFamily kVega{.family = "Vega", .peak = {128, 256}};
constexpr GpuFamily kVega20{
    .family = "Vega", .matrix_unit = PackedDots, .peak = {128, 256, 0, 512}};

constexpr GpuFamily kCdna1{.family = "CDNA",
                           .matrix_unit = MfmaCdna1,
                           .peak = {256, 1024, 512, 1024},
                           .sums_need_agprs = true,
                           .tuning = {.largest_tile = 256 * 128, .attention_threads = 256}};
constexpr GpuFamily kCdna2{
    .family = "CDNA2", .matrix_unit = MfmaCdna2, .peak = {256, 1024, 1024, 1024}};
constexpr GpuFamily kCdna3{.family = "CDNA3",
                           .matrix_unit = MfmaCdna3,
                           .peak = {256, 2048, 2048, 4096},
                           .units_per_chiplet = 38,
                           .read_index_lags = true};
constexpr GpuFamily kCdna4{.family = "CDNA4",
                           .shared_bytes = 160 << 10,
                           .matrix_unit = MfmaCdna4,
                           .peak = {256, 4096, 4096, 8192},
                           .units_per_chiplet = 32,
                           .read_index_lags = true};

constexpr GpuFamily kRdna1{
    .family = "RDNA", .wave_size = 32, .peak = {128, 256}, .has_row_xor = true};
constexpr GpuFamily kRdna1WithDots{.family = "RDNA",
                                   .wave_size = 32,
                                   .matrix_unit = PackedDots,
                                   .peak = {128, 256},
                                   .has_row_xor = true};
constexpr GpuFamily kRdna2{.family = "RDNA2",
                           .wave_size = 32,
                           .matrix_unit = PackedDots,
                           .peak = {128, 256, 0, 512},
                           .has_row_xor = true};
// Both halves of a wave hold all of a fragment, which leaves fewer registers for fetching.
constexpr GpuFamily kRdna3{.family = "RDNA3",
                           .wave_size = 32,
                           .matrix_unit = WmmaRdna3,
                           .peak = {256, 512, 512, 512},
                           .has_row_xor = true,
                           .tuning = {.fetch_bytes_beside_full_tile = 64}};
constexpr GpuFamily kRdna4{.family = "RDNA4",
                           .wave_size = 32,
                           .matrix_unit = WmmaRdna4,
                           .peak = {256, 1024, 1024, 2048},
                           .has_row_xor = true,
                           .caches_kernel_arguments = true};

constexpr GpuFamily nvidia(std::string_view family, int shared_kib, MatrixUnit matrix_unit,
                           PeakOperations peak) {
  return {.family = family,
          .isa = Isa::Ptx,
          .wave_size = 32,
          .shared_bytes = shared_kib << 10,
          .matrix_unit = matrix_unit,
          .peak = peak,
          .loads_unaligned_vectors = false,
          .has_async_copies = matrix_unit == MmaAmpere,
          .tuning = {
              .largest_tile = 256 * 128, .groups_in_shared_memory = 1, .attention_threads = 256}};
}

// Volta's one matrix instruction works on quarters of a warp, which no layout here describes.
constexpr GpuFamily kVolta = nvidia("Volta", 96, None, {128, 1024, 0, 512});
constexpr GpuFamily kTuring = nvidia("Turing", 64, MmaTuring, {128, 0, 0, 2048});
constexpr GpuFamily kAmpere = nvidia("Ampere", 163, MmaAmpere, {128, 2048, 2048, 4096});
constexpr GpuFamily kAmpereGeForce = nvidia("Ampere", 99, MmaAmpere, {256, 0, 0, 2048});
constexpr GpuFamily kAda = nvidia("Ada", 99, MmaAmpere, {256});
constexpr GpuFamily kHopper = nvidia("Hopper", 227, MmaAmpere, {256, 4096, 4096, 8192});

// Values of Gpu::memory_transfers. AMD's driver gives the clock of the memory's controller.
constexpr int kIntegrated = 0, kHbm = 2, kHbm3 = 4, kGddr6 = 16, kDoubleRate = 2;

}  // namespace

bool Cpu::has(std::string_view feature) const {
  return cat(features, ',').find(cat('+', feature, ',')) != std::string::npos;
}

std::span<const Gpu> known_gpus() {
  // compute_units is that of the target's largest card, until the runtime reads the real one.
  // clang-format off
  static const Gpu cards[] = {
      {kVega, "gfx900", 64, kHbm},
      {kVega, "gfx902", 11, kIntegrated},
      {kVega, "gfx904", 20, kHbm},
      {kVega20, "gfx906", 64, kHbm},
      {kVega, "gfx909", 3, kIntegrated},
      {kVega, "gfx90c", 8, kIntegrated},
      {kCdna1, "gfx908", 120, kHbm},
      {kCdna2, "gfx90a", 110, kHbm},
      {kCdna3, "gfx942", 304, kHbm3},
      {kCdna4, "gfx950", 256, kHbm3},
      {kRdna1, "gfx1010", 40, kGddr6},
      {kRdna1WithDots, "gfx1011", 40, kHbm},
      {kRdna1WithDots, "gfx1012", 24, kGddr6},
      {kRdna1, "gfx1013", 40, kIntegrated},
      {kRdna2, "gfx1030", 80, kGddr6},
      {kRdna2, "gfx1031", 40, kGddr6},
      {kRdna2, "gfx1032", 32, kGddr6},
      {kRdna2, "gfx1033", 8, kIntegrated},
      {kRdna2, "gfx1034", 16, kGddr6},
      {kRdna2, "gfx1035", 12, kIntegrated},
      {kRdna2, "gfx1036", 2, kIntegrated},
      {kRdna3, "gfx1100", 96, kGddr6},
      {kRdna3, "gfx1101", 60, kGddr6},
      {kRdna3, "gfx1102", 32, kGddr6},
      {kRdna3, "gfx1103", 12, kIntegrated},
      {kRdna3, "gfx1150", 16, kIntegrated},
      {kRdna3, "gfx1151", 40, kIntegrated},
      {kRdna3, "gfx1152", 8, kIntegrated},
      {kRdna3, "gfx1153", 4, kIntegrated},
      {kRdna4, "gfx1200", 32, kGddr6},
      {kRdna4, "gfx1201", 64, kGddr6},
      {kVolta, "sm_70", 80, kDoubleRate},
      {kTuring, "sm_75", 72, kDoubleRate},
      {kAmpere, "sm_80", 108, kDoubleRate},
      {kAmpereGeForce, "sm_86", 84, kDoubleRate},
      {kAda, "sm_89", 142, kDoubleRate},
      {kHopper, "sm_90", 132, kDoubleRate},
  };
  // clang-format on
  return cards;
}

Gpu find_gpu(std::string_view name) {
  std::vector<std::string> known;
  for (const Gpu& card : known_gpus()) {
    if (card.name == name) return card;
    known.push_back(card.name);
  }
  unimplemented("Kermes cannot compile for ", name, "; it knows ", join(known));
}

}  // namespace kermes::kernel
