// Division is div_scale on both operands, Newton's steps, div_fmas and div_fixup. The scaling
// keeps the steps away from overflow and denormals; its flag says that the quotient is scaled.
//
// The manuals' pseudo-code for these three disagrees with itself (it scales by 2^64 and back by
// 2^32), so they follow its cases and its stated purpose: a correctly rounded quotient.
#pragma once

#include "isa/float_math.h"

namespace kermes::sim::isa {

template <typename T>
inline constexpr T kScale = sizeof(T) == 4 ? 0x1p64 : 0x1p128;

template <typename T>
Flagged<T> div_scale(T operand, T denominator, T numerator) {
  using Limits = std::numeric_limits<T>;
  constexpr T kHuge = 1 / Limits::min();
  const int top = biased_exponent(numerator);
  const int bottom = biased_exponent(denominator);
  const bool huge_quotient = top - bottom >= (sizeof(T) == 4 ? 96 : 768);
  const bool tiny_quotient = std::abs(numerator) * kHuge < std::abs(denominator);
  const bool tiny_operand = (bottom == 0) | (top <= (sizeof(T) == 4 ? 23 : 53));
  const bool huge_denominator = std::abs(denominator) > kHuge;
  const bool is_denominator = operand == denominator;
  const bool undefined = (numerator == 0) | (denominator == 0);

  // Without branches, so that it vectorises: later lines overrule earlier ones.
  T factor = tiny_operand ? kScale<T> : 1;
  factor = tiny_quotient ? (is_denominator ? 1 : kScale<T>) : factor;
  factor = huge_denominator ? (tiny_quotient > is_denominator ? 1 : 1 / kScale<T>) : factor;
  factor = huge_quotient ? (is_denominator ? kScale<T> : 1) : factor;
  factor = undefined ? Limits::quiet_NaN() : factor;
  return {operand * factor, (huge_quotient | tiny_quotient) > undefined};
}

template <typename T>
T div_fmas(T a, T b, T c, bool scaled) {
  using Limits = std::numeric_limits<T>;
  T sum = std::fma(a, b, c);
  if (!scaled) [[likely]]
    return sum;
  if (std::abs(c) >= 2) return sum * kScale<T>;
  // Hardware rounds once, so what the sum lost must break a tie between two denormals.
  const bool tie =
      std::abs(sum - sum / kScale<T> * kScale<T>) == Limits::denorm_min() * kScale<T> / 2;
  const T lost = std::fma(a, b, c - sum);
  if (tie && lost != 0) sum = std::nextafter(sum, std::copysign(Limits::infinity(), lost));
  return sum / kScale<T>;
}

template <typename T>
T div_fixup(T quotient, T denominator, T numerator) {
  using Limits = std::numeric_limits<T>;
  const bool infinite = (denominator == 0) | (std::abs(numerator) == Limits::infinity());
  const bool zero = (numerator == 0) | (std::abs(denominator) == Limits::infinity());
  const bool underflows = biased_exponent(numerator) - biased_exponent(denominator) <
                          Limits::min_exponent - Limits::digits - 1;
  T result = blend(infinite | (quotient != quotient), Limits::infinity(), quotient);
  result = blend<T>(zero | underflows, 0, result);
  result = std::copysign(result, from_bits<T>(to_bits(numerator) ^ to_bits(denominator)));
  result = blend(infinite & zero, -Limits::quiet_NaN(), result);
  result = blend(denominator != denominator, denominator, result);
  return quiet(blend(numerator != numerator, numerator, result));
}

}  // namespace kermes::sim::isa
