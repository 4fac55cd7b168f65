// Floating-point behaviour that is particular to AMD's hardware.
#pragma once

#include <cmath>
#include <limits>

#include "isa/operation.h"

namespace kermes::sim::isa {

template <typename T>
inline constexpr int kFractionBits = sizeof(T) == 2   ? 10
                                     : sizeof(T) == 4 ? 23
                                                      : 52;
template <typename T>
inline constexpr BitsOf<T> kSignBit = BitsOf<T>{1} << (8 * sizeof(T) - 1);
template <typename T>
inline constexpr BitsOf<T> kSmallestNormal = BitsOf<T>{1} << kFractionBits<T>;
template <typename T>
inline constexpr BitsOf<T> kInfinity = kSignBit<T> - kSmallestNormal<T>;
template <typename T>
inline constexpr BitsOf<T> kQuietBit = kSmallestNormal<T> / 2;

template <typename T>
BitsOf<T> magnitude_bits(T value) {
  return to_bits(value) & (kSignBit<T> - 1);
}

template <typename T>
int biased_exponent(T value) {
  return magnitude_bits(value) >> kFractionBits<T>;
}

template <typename T>
T quiet(T value) {
  return from_bits<T>(to_bits(value) | (value != value) * kQuietBit<T>);
}

inline float flush(float value) {
  return biased_exponent(value) == 0 ? from_bits<float>(to_bits(value) & kSignBit<float>) : value;
}

// What a minimum or maximum makes of a NaN and a number, with the name that IEEE 754 gives to each.
enum class Nans : uint8_t {
  SignallingWins,  // minNum, of 2008
  NumberWins,      // minimumNumber
  NanWins,         // minimum
};

// -0 is below +0.
template <bool kMax, Nans kRule = Nans::SignallingWins, typename T>
T extreme(T a, T b) {
  const auto signalling = [](T x) -> bool {
    return (kRule != Nans::NumberWins) & (x != x) & ((to_bits(x) & kQuietBit<T>) == 0);
  };
  const T tie = from_bits<T>(kMax ? to_bits(a) & to_bits(b) : to_bits(a) | to_bits(b));
  const bool b_loses = (kRule == Nans::NanWins ? a != a : b != b) | (kMax ? a > b : a < b);
  const bool first = signalling(a) | (b_loses > signalling(b));
  return quiet(blend(a == b, tie, blend(first, a, b)));
}

// The bit that v_cmp_class tests.
template <typename T>
U32 class_of(BitsOf<T> bits) {
  const BitsOf<T> magnitude = bits & (kSignBit<T> - 1);
  const U32 rank = (magnitude > 0) + (magnitude >= kSmallestNormal<T>)+(magnitude >= kInfinity<T>);
  const U32 number = bits & kSignBit<T> ? 5 - rank : 6 + rank;
  return magnitude > kInfinity<T> ? (bits & kQuietBit<T>) != 0 : number;
}

// The 53 bits of 2/pi that reducing `value` needs at step `segment`.
double trig_preop(double value, U32 segment);

// sin(2 pi turns), exact at the multiples of a quarter.
double sine_of_turns(double turns);

}  // namespace kermes::sim::isa
