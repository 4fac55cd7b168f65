#include "isa/float_math.h"

#include <algorithm>
#include <numbers>

namespace kermes::sim::isa {
namespace {

// The first 1201 bits after the point.
constexpr U64 kTwoOverPi[] = {
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
    0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000};

}  // namespace

double trig_preop(double value, U32 segment) {
  const int exponent = biased_exponent(value);
  const int shift = segment % 32 * 53 + std::max(exponent - 1077, 0);
  const auto word = [](size_t i) { return i < std::size(kTwoOverPi) ? kTwoOverPi[i] : 0; };
  const U64 window =
      word(shift / 64) << shift % 64 | word(shift / 64 + 1) >> 1 >> (63 - shift % 64);
  return std::ldexp(static_cast<double>(window >> 11), (exponent >= 1968 ? 128 : 0) - 53 - shift);
}

double sine_of_turns(double turns) {
  if (turns == 0) return turns;
  double near = turns - std::nearbyint(turns);
  if (std::abs(near) > 0.25) near = std::copysign(0.5, near) - near;
  return std::sin(2 * std::numbers::pi * near);
}

}  // namespace kermes::sim::isa
