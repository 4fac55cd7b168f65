// The cards that can be simulated. A new card of a family that the interpreter knows is a new row.
#pragma once

#include <cstdint>
#include <string_view>

namespace kermes::sim {

// What the cards of one architecture have in common.
struct ComputeUnit {
  uint32_t wave_size;
  uint32_t simds;
  uint32_t waves_per_simd;
  uint32_t lds_kib;  // for one workgroup
  uint32_t l1_kib;
  uint32_t cache_line_bytes;
  bool sram_ecc = false;
  uint32_t xgmi_engines = 0;  // copy engines for the links between cards, if it has such links
  // A queue's read index moves only with a completion signal, or when there is nothing to do.
  bool read_index_lags = false;
  bool caches_host_memory = false;  // in L2, kernel arguments included
};

inline constexpr ComputeUnit kVega = {64, 4, 10, 64, 16, 64};
inline constexpr ComputeUnit kCdna1 = {64, 4, 10, 64, 16, 64, true, 6};
inline constexpr ComputeUnit kCdna2 = {64, 4, 8, 64, 16, 64, true, 3};
inline constexpr ComputeUnit kCdna3 = {64, 4, 8, 64, 32, 128, true, 14, true};
inline constexpr ComputeUnit kCdna4 = {64, 4, 8, 160, 32, 128, true, 14, true};
inline constexpr ComputeUnit kRdna1 = {32, 2, 20, 64, 16, 128};
inline constexpr ComputeUnit kRdna2 = {32, 2, 16, 64, 16, 128};
inline constexpr ComputeUnit kRdna3 = {32, 2, 16, 64, 32, 128};
inline constexpr ComputeUnit kRdna4 = {32, 2, 16, 64, 32, 128, false, 0, false, true};

struct Card {
  std::string_view target;
  std::string_view product;  // after "AMD"
  ComputeUnit unit;
  uint32_t pci_device;  // Up to gfx10, ROCr believes this rather than the target's version.
  uint32_t drm_family;
  uint32_t memory_mib;
  uint32_t clock_mhz;
  uint32_t compute_units;
  uint32_t dies;
  uint32_t shader_engines;  // over all dies
  uint32_t arrays_per_engine;
  uint32_t l2_kib;
  bool integrated = false;  // Its memory is then a part that the firmware carves out of the host's.

  // major * 10000 + minor * 100 + stepping. The last two are one hexadecimal digit each.
  constexpr uint32_t target_version() const {
    const auto digit = [](char c) -> uint32_t { return c <= '9' ? c - '0' : c - 'a' + 10; };
    uint32_t major = 0;
    for (char c : target.substr(3, target.size() - 5)) major = major * 10 + digit(c);
    return major * 10000 + digit(target.end()[-2]) * 100 + digit(target.back());
  }
};

inline constexpr bool kApu = true;

// clang-format off
inline constexpr Card kCards[] = {
  // Too old for Kermes and for the interpreter, but ROCr lists it.
  {"gfx803",  "Radeon RX 580",      kVega,  0x67df, 130, 8192,   1340, 36,  1, 4,  1, 2048},
  {"gfx900",  "Radeon RX Vega 64",  kVega,  0x687f, 141, 8192,   1546, 64,  1, 4,  1, 4096},
  {"gfx902",  "Radeon Vega 11",     kVega,  0x15dd, 142, 512,    1250, 11,  1, 1,  1, 1024, kApu},
  {"gfx904",  "Radeon Pro Vega 20", kVega,  0x69af, 141, 4096,   1283, 20,  1, 4,  1, 1024},
  {"gfx906",  "Radeon VII",         kVega,  0x66af, 141, 16384,  1800, 60,  1, 4,  1, 4096},
  {"gfx908",  "Instinct MI100",     kCdna1, 0x738c, 141, 32768,  1502, 120, 1, 8,  1, 8192},
  // The real one has a PCI number of gfx902's, and so passes for that.
  {"gfx909",  "Radeon Vega 3",      kVega,  0,      142, 512,    1000, 3,   1, 1,  1, 128,  kApu},
  {"gfx90a",  "Instinct MI210",     kCdna2, 0x740f, 141, 65536,  1700, 104, 1, 8,  1, 8192},
  {"gfx90c",  "Radeon Vega 8",      kVega,  0x1638, 142, 512,    2000, 8,   1, 1,  1, 1024, kApu},
  {"gfx942",  "Instinct MI300X",    kCdna3, 0x74a1, 141, 196608, 2100, 304, 8, 32, 1, 4096},
  {"gfx950",  "Instinct MI355X",    kCdna4, 0x75a3, 141, 294912, 2400, 256, 8, 32, 1, 4096},
  {"gfx1010", "Radeon RX 5700 XT",  kRdna1, 0x731f, 143, 8192,   1905, 40,  1, 2,  2, 4096},
  {"gfx1011", "Radeon Pro V520",    kRdna1, 0x7362, 143, 8192,   1600, 36,  1, 2,  2, 4096},
  {"gfx1012", "Radeon RX 5500 XT",  kRdna1, 0x7340, 143, 8192,   1845, 22,  1, 1,  2, 2048},
  {"gfx1013", "BC-250",             kRdna1, 0x13fe, 143, 512,    2000, 24,  1, 2,  2, 2048, kApu},
  {"gfx1030", "Radeon RX 6900 XT",  kRdna2, 0x73bf, 143, 16384,  2250, 80,  1, 4,  2, 4096},
  {"gfx1031", "Radeon RX 6700 XT",  kRdna2, 0x73df, 143, 12288,  2581, 40,  1, 2,  2, 3072},
  {"gfx1032", "Radeon RX 6600 XT",  kRdna2, 0x73ff, 143, 8192,   2589, 32,  1, 2,  2, 2048},
  {"gfx1033", "Custom GPU 0405",    kRdna2, 0x163f, 144, 1024,   1600, 8,   1, 1,  1, 1024, kApu},
  {"gfx1034", "Radeon RX 6500 XT",  kRdna2, 0x743f, 143, 4096,   2815, 16,  1, 1,  2, 1024},
  {"gfx1035", "Radeon 680M",        kRdna2, 0x1681, 146, 512,    2200, 12,  1, 1,  2, 2048, kApu},
  {"gfx1036", "Radeon Graphics",    kRdna2, 0x164e, 149, 512,    2200, 2,   1, 1,  1, 256,  kApu},
  {"gfx1100", "Radeon RX 7900 XTX", kRdna3, 0x744c, 145, 24576,  2500, 96,  1, 6,  2, 6144},
  {"gfx1101", "Radeon RX 7800 XT",  kRdna3, 0x747e, 145, 16384,  2430, 60,  1, 3,  2, 4096},
  {"gfx1102", "Radeon RX 7600",     kRdna3, 0x7480, 145, 8192,   2655, 32,  1, 2,  2, 2048},
  {"gfx1103", "Radeon 780M",        kRdna3, 0x15bf, 148, 512,    2700, 12,  1, 1,  2, 2048, kApu},
  {"gfx1150", "Radeon 890M",        kRdna3, 0x150e, 150, 512,    2900, 16,  1, 1,  2, 2048, kApu},
  {"gfx1151", "Radeon 8060S",       kRdna3, 0x1586, 150, 512,    2900, 40,  1, 2,  2, 2048, kApu},
  {"gfx1152", "Radeon 860M",        kRdna3, 0x1114, 150, 512,    3000, 8,   1, 1,  1, 1024, kApu},
  {"gfx1153", "Radeon 820M",        kRdna3, 0x1902, 150, 512,    2900, 4,   1, 1,  1, 256,  kApu},
  {"gfx1200", "Radeon RX 9060 XT",  kRdna4, 0x7590, 152, 16384,  3130, 32,  1, 2,  2, 4096},
  {"gfx1201", "Radeon RX 9070 XT",  kRdna4, 0x7550, 152, 16384,  2970, 64,  1, 4,  2, 8192},
};
// clang-format on

}  // namespace kermes::sim
