// IEEE binary16. The conversions have no branches, so that lane loops using them vectorise.
#pragma once

#include <bit>
#include <cstdint>

namespace kermes::sim::isa {

struct Half {
  uint16_t bits;

  Half() = default;

  Half(float value) {
    const uint32_t magnitude = std::bit_cast<uint32_t>(value) & 0x7fffffff;
    const uint32_t normal = (magnitude - (112 << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    // Floats just above 0.5 are spaced like subnormal halves, so the addition does the rounding.
    const uint32_t tiny = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5f) & 0x7ff;
    const uint32_t huge = magnitude > 0x7f800000 ? 0x7e00 | (magnitude >> 13 & 0x3ff) : 0x7c00;
    const uint32_t finite = magnitude < 113 << 23 ? tiny : normal;
    bits =
        (std::bit_cast<uint32_t>(value) >> 16 & 0x8000) | (magnitude < 143 << 23 ? finite : huge);
  }

  // Goes through a float rounded to odd, which makes the second rounding right.
  Half(double value) {
    const uint64_t wide = std::bit_cast<uint64_t>(value);
    constexpr uint64_t kDropped = (uint64_t{1} << 29) - 1;
    const uint64_t odd = (wide | ((wide & kDropped) + kDropped)) & ~kDropped;
    *this = Half(static_cast<float>(std::bit_cast<double>(odd)));
  }

  // Exact: even a signalling NaN stays one.
  operator float() const {
    const uint32_t magnitude = bits & 0x7fff;
    const uint32_t tiny = std::bit_cast<uint32_t>(static_cast<int32_t>(magnitude) * 0x1p-24f);
    const uint32_t rebiased = (magnitude << 13) + (magnitude < 0x7c00 ? 112 << 23 : 224 << 23);
    return std::bit_cast<float>((bits & 0x8000U) << 16 | (magnitude < 0x400 ? tiny : rebiased));
  }
};

struct HalfPair {
  uint32_t bits;

  Half low() const { return std::bit_cast<Half>(static_cast<uint16_t>(bits)); }
  Half high() const { return std::bit_cast<Half>(static_cast<uint16_t>(bits >> 16)); }
};

inline uint32_t pack(Half low, Half high) { return low.bits | uint32_t{high.bits} << 16; }

}  // namespace kermes::sim::isa
