#include "kernel/hardware.h"

#include "support/error.h"

namespace kermes::kernel {

std::span<const Gpu> known_gpus() {
  using enum GpuFamily;
  // compute_units is that of the target's largest card, until the runtime reads the real one.
  // clang-format off
  static const Gpu cards[] = {
      {"gfx900", Vega, 64, 64 << 10, 64},
      {"gfx902", Vega, 64, 64 << 10, 11},
      {"gfx904", Vega, 64, 64 << 10, 20},
      {"gfx906", Vega, 64, 64 << 10, 64},
      {"gfx909", Vega, 64, 64 << 10, 3},
      {"gfx90c", Vega, 64, 64 << 10, 8},
      {"gfx908", Cdna1, 64, 64 << 10, 120},
      {"gfx90a", Cdna2, 64, 64 << 10, 110},
      {"gfx942", Cdna3, 64, 64 << 10, 304},
      {"gfx950", Cdna4, 64, 160 << 10, 256},
      {"gfx1010", Rdna1, 32, 64 << 10, 40},
      {"gfx1011", Rdna1, 32, 64 << 10, 40},
      {"gfx1012", Rdna1, 32, 64 << 10, 24},
      {"gfx1013", Rdna1, 32, 64 << 10, 40},
      {"gfx1030", Rdna2, 32, 64 << 10, 80},
      {"gfx1031", Rdna2, 32, 64 << 10, 40},
      {"gfx1032", Rdna2, 32, 64 << 10, 32},
      {"gfx1033", Rdna2, 32, 64 << 10, 8},
      {"gfx1034", Rdna2, 32, 64 << 10, 16},
      {"gfx1035", Rdna2, 32, 64 << 10, 12},
      {"gfx1036", Rdna2, 32, 64 << 10, 2},
      {"gfx1100", Rdna3, 32, 64 << 10, 96},
      {"gfx1101", Rdna3, 32, 64 << 10, 60},
      {"gfx1102", Rdna3, 32, 64 << 10, 32},
      {"gfx1103", Rdna3, 32, 64 << 10, 12},
      {"gfx1150", Rdna3, 32, 64 << 10, 16},
      {"gfx1151", Rdna3, 32, 64 << 10, 40},
      {"gfx1152", Rdna3, 32, 64 << 10, 8},
      {"gfx1153", Rdna3, 32, 64 << 10, 4},
      {"gfx1200", Rdna4, 32, 64 << 10, 32},
      {"gfx1201", Rdna4, 32, 64 << 10, 64},
      {"sm_70", Volta, 32, 96 << 10, 80},
      {"sm_75", Turing, 32, 64 << 10, 72},
      {"sm_80", Ampere, 32, 163 << 10, 108},
      {"sm_86", Ampere, 32, 99 << 10, 84},
      {"sm_89", Ada, 32, 99 << 10, 142},
      {"sm_90", Ada, 32, 227 << 10, 132},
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
