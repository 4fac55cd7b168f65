#include "kernel/hardware.h"

#include "support/error.h"

namespace kermes::kernel {
namespace {

using enum MatrixUnit;

// The first three constants are fitted to tests/unit/cost/published_streams.txt, and the last three
// to published_products.txt. What a family lacks there, it takes from its nearest kin. Three
// launches are of a chain in a HIP graph, as reported in ROCm/rocm-systems: CDNA3's and CDNA4's in
// issue 11282, and RDNA3's in 10834.
constexpr GpuTiming kCdna2Timing{1.8, 0.9, 14.6, 0.365, 17, 300};
constexpr GpuTiming kCdna3Timing{1.38, 0.8, 7, 0.365, 17, 300};
constexpr GpuTiming kCdna4Timing{1.46, 0.8, 7, 0.385, 36, 270};
constexpr GpuTiming kRdna2Timing{2.77, 0.9, 9.4, 0.88, 31, 460};
constexpr GpuTiming kRdna3Timing{3.87, 0.9, 9.4, 0.88, 31, 460};
constexpr GpuTiming kAmpereTiming{1.19, 0.88, 25, 0.385, 36, 270};
constexpr GpuTiming kHopperTiming{1.18, 0.76, 25.6, 0.385, 36, 270};

constexpr UnitCapacity kCdnaUnit{2048, 128 << 10};
constexpr UnitCapacity kRdnaUnit{1024, 64 << 10}, kLargeRdnaUnit{1024, 96 << 10};

constexpr GpuFamily kVega{.family = "Vega", .peak = {128, 256}, .timing = kRdna2Timing};
constexpr GpuFamily kVega20{.family = "Vega",
                            .matrix_unit = PackedDots,
                            .peak = {128, 256, 0, 512, 64},
                            .timing = kRdna2Timing};

constexpr GpuFamily kCdna1{.family = "CDNA",
                           .matrix_unit = MfmaCdna1,
                           .peak = {256, 1024, 512, 1024, 128},
                           .sums_need_agprs = true,
                           .tuning = {.largest_tile = 256 * 128, .attention_threads = 256},
                           .timing = kCdna2Timing};
constexpr GpuFamily kCdna2{.family = "CDNA2",
                           .matrix_unit = MfmaCdna2,
                           .peak = {256, 1024, 1024, 1024, 256},
                           .capacity = kCdnaUnit,
                           .timing = kCdna2Timing};
constexpr GpuFamily kCdna3{.family = "CDNA3",
                           .matrix_unit = MfmaCdna3,
                           .peak = {256, 2048, 2048, 4096, 256},
                           .units_per_chiplet = 38,
                           .read_index_lags = true,
                           .capacity = kCdnaUnit,
                           .timing = kCdna3Timing};
constexpr GpuFamily kCdna4{.family = "CDNA4",
                           .shared_bytes = 160 << 10,
                           .matrix_unit = MfmaCdna4,
                           .peak = {256, 4096, 4096, 8192, 128},
                           .units_per_chiplet = 32,
                           .read_index_lags = true,
                           .capacity = kCdnaUnit,
                           .timing = kCdna4Timing};

constexpr GpuFamily kRdna1{.family = "RDNA",
                           .wave_size = 32,
                           .peak = {128, 256},
                           .has_row_xor = true,
                           .capacity = kRdnaUnit,
                           .timing = kRdna2Timing};
constexpr GpuFamily kRdna1WithDots{.family = "RDNA",
                                   .wave_size = 32,
                                   .matrix_unit = PackedDots,
                                   .peak = {128, 256},
                                   .has_row_xor = true,
                                   .capacity = kRdnaUnit,
                                   .timing = kRdna2Timing};
constexpr GpuFamily kRdna2{.family = "RDNA2",
                           .wave_size = 32,
                           .matrix_unit = PackedDots,
                           .peak = {128, 256, 0, 512},
                           .has_row_xor = true,
                           .capacity = kRdnaUnit,
                           .timing = kRdna2Timing};
// Both halves of a wave hold all of a fragment, which leaves fewer registers for fetching.
constexpr GpuFamily kRdna3{.family = "RDNA3",
                           .wave_size = 32,
                           .matrix_unit = WmmaRdna3,
                           .peak = {256, 512, 512, 512},
                           .has_row_xor = true,
                           .tuning = {.fetch_bytes_beside_full_tile = 64},
                           .capacity = kLargeRdnaUnit,
                           .timing = kRdna3Timing};
constexpr GpuFamily kSmallRdna3 = [] {
  GpuFamily family = kRdna3;
  family.capacity = kRdnaUnit;
  return family;
}();
constexpr GpuFamily kRdna4{.family = "RDNA4",
                           .wave_size = 32,
                           .matrix_unit = WmmaRdna4,
                           .peak = {256, 1024, 1024, 2048},
                           .has_row_xor = true,
                           .caches_kernel_arguments = true,
                           .capacity = kLargeRdnaUnit,
                           .timing = kRdna3Timing};

constexpr GpuFamily nvidia(std::string_view family, int shared_kib, MatrixUnit matrix_unit,
                           PeakOperations peak, GpuTiming timing, int threads = 2048) {
  return {
      .family = family,
      .isa = Isa::Ptx,
      .wave_size = 32,
      .shared_bytes = shared_kib << 10,
      .matrix_unit = matrix_unit,
      .peak = peak,
      .loads_unaligned_vectors = false,
      .has_async_copies = matrix_unit == MmaAmpere,
      .tuning = {.largest_tile = 256 * 128, .groups_in_shared_memory = 1, .attention_threads = 256},
      .capacity = {threads},
      .timing = timing};
}

// Volta's one matrix instruction works on quarters of a warp, which no layout here describes.
constexpr GpuFamily kVolta = nvidia("Volta", 96, None, {128, 1024, 0, 512, 64}, kAmpereTiming);
constexpr GpuFamily kTuring =
    nvidia("Turing", 64, MmaTuring, {128, 0, 0, 2048}, kAmpereTiming, 1024);
constexpr GpuFamily kAmpere =
    nvidia("Ampere", 163, MmaAmpere, {128, 2048, 2048, 4096, 128}, kAmpereTiming);
constexpr GpuFamily kAmpereGeForce =
    nvidia("Ampere", 99, MmaAmpere, {256, 0, 0, 2048}, kAmpereTiming, 1536);
constexpr GpuFamily kAda = nvidia("Ada", 99, MmaAmpere, {256}, kAmpereTiming, 1536);
constexpr GpuFamily kHopper =
    nvidia("Hopper", 227, MmaAmpere, {256, 4096, 4096, 8192, 256}, kHopperTiming);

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
      {kVega, "gfx900", 64, kHbm, 1546, 484, 16, 4},
      {kVega, "gfx902", 11, kIntegrated, 1400, 47, 0, 1},
      {kVega, "gfx904", 20, kHbm, 1011, 179, 4, 1},
      {kVega20, "gfx906", 64, kHbm, 1800, 1024, 32, 4},
      {kVega, "gfx909", 3, kIntegrated, 1100, 38, 0, 1},
      {kVega, "gfx90c", 8, kIntegrated, 2100, 51, 0, 1},
      {kCdna1, "gfx908", 120, kHbm, 1502, 1229, 32, 8},
      {kCdna2, "gfx90a", 110, kHbm, 1700, 1638, 64, 8},
      {kCdna3, "gfx942", 304, kHbm3, 2100, 5300, 192, 256},
      {kCdna4, "gfx950", 256, kHbm3, 2400, 8000, 288, 256},
      {kRdna1, "gfx1010", 40, kGddr6, 1905, 448, 8, 4},
      {kRdna1WithDots, "gfx1011", 40, kHbm, 1035, 394, 8, 4},
      {kRdna1WithDots, "gfx1012", 24, kGddr6, 1845, 224, 8, 2},
      {kRdna1, "gfx1013", 40, kIntegrated, 2000, 448, 0, 4},
      {kRdna2, "gfx1030", 80, kGddr6, 2250, 512, 16, 128},
      {kRdna2, "gfx1031", 40, kGddr6, 2581, 384, 12, 96},
      {kRdna2, "gfx1032", 32, kGddr6, 2589, 256, 8, 32},
      {kRdna2, "gfx1033", 8, kIntegrated, 1600, 88, 0, 1},
      {kRdna2, "gfx1034", 16, kGddr6, 2815, 144, 4, 16},
      {kRdna2, "gfx1035", 12, kIntegrated, 2400, 102, 0, 2},
      {kRdna2, "gfx1036", 2, kIntegrated, 2200, 83, 0, 0},
      {kRdna3, "gfx1100", 96, kGddr6, 2500, 960, 24, 96},
      {kRdna3, "gfx1101", 60, kGddr6, 2430, 624, 16, 64},
      {kSmallRdna3, "gfx1102", 32, kGddr6, 2655, 288, 8, 32},
      {kSmallRdna3, "gfx1103", 12, kIntegrated, 2800, 120, 0, 2},
      {kSmallRdna3, "gfx1150", 16, kIntegrated, 2900, 128, 0, 2},
      {kRdna3, "gfx1151", 40, kIntegrated, 2900, 256, 0, 32},
      {kSmallRdna3, "gfx1152", 8, kIntegrated, 3000, 128, 0, 1},
      {kSmallRdna3, "gfx1153", 4, kIntegrated, 2800, 120, 0, 1},
      {kRdna4, "gfx1200", 32, kGddr6, 3130, 320, 16, 32},
      {kRdna4, "gfx1201", 64, kGddr6, 2970, 640, 16, 64},
      {kVolta, "sm_70", 80, kDoubleRate, 1530, 900, 32, 6},
      {kTuring, "sm_75", 72, kDoubleRate, 1770, 672, 24, 6},
      {kAmpere, "sm_80", 108, kDoubleRate, 1410, 2039, 80, 40},
      {kAmpereGeForce, "sm_86", 84, kDoubleRate, 1860, 1008, 24, 6},
      {kAda, "sm_89", 142, kDoubleRate, 2505, 960, 48, 96},
      {kHopper, "sm_90", 132, kDoubleRate, 1980, 3350, 80, 50},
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
