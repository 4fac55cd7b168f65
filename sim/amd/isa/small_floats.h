// The float formats that only matrix instructions, dot products and their conversions know.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "isa/family.h"

namespace kermes::sim::isa {

inline float from_bf16(uint32_t bits) { return std::bit_cast<float>(bits << 16); }

// Rounds to nearest even.
inline uint16_t to_bf16(float value) {
  const uint32_t bits = std::bit_cast<uint32_t>(value);
  return (value != value ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// An 8-bit float. AMD calls E4M3 "fp8" and E5M2 "bf8".
class Float8 {
 public:
  // The formats of the Open Compute Project.
  static const Float8& ocp(bool is_bf8);
  // gfx942 has formats of its own, with no infinity, and their one NaN in the place of -0.
  static const Float8& of(const Family& family, bool is_bf8);

  float widen(uint8_t bits) const { return values_[bits]; }

  // Rounds to nearest even. What overflows becomes infinite if it can, and else a NaN.
  uint8_t narrow(float value) const;

 private:
  Float8(int fraction_bits, int bias, uint8_t largest);

  int fraction_bits_;
  int bias_;
  uint8_t largest_;  // the bits of the largest finite value
  std::array<float, 256> values_;
};

}  // namespace kermes::sim::isa
