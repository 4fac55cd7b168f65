// What the scalar and vector ALUs share: an operation is a lambda, and the types in its signature
// say how its operands are read and written.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "isa/assembly.h"
#include "isa/half.h"

namespace kermes::sim::isa {

using U16 = uint16_t;
using I16 = int16_t;
using U32 = uint32_t;
using I32 = int32_t;
using U64 = uint64_t;
using I64 = int64_t;

// A result that comes with a flag: SCC, or a lane's bit of a mask. A plain bool is only the flag.
template <typename T>
struct Flagged {
  T value;
  bool flag;
};

template <typename T>
inline constexpr Format kFormatOf = Format::None;
template <>
inline constexpr Format kFormatOf<U16> = Format::I16;
template <>
inline constexpr Format kFormatOf<I16> = Format::I16;
template <>
inline constexpr Format kFormatOf<Half> = Format::F16;
template <>
inline constexpr Format kFormatOf<HalfPair> = Format::F16Pair;
template <>
inline constexpr Format kFormatOf<U32> = Format::I32;
template <>
inline constexpr Format kFormatOf<I32> = Format::I32;
template <>
inline constexpr Format kFormatOf<float> = Format::F32;
template <>
inline constexpr Format kFormatOf<U64> = Format::U64;
template <>
inline constexpr Format kFormatOf<I64> = Format::I64;
template <>
inline constexpr Format kFormatOf<double> = Format::F64;
template <typename T>
inline constexpr Format kFormatOf<Flagged<T>> = kFormatOf<T>;

template <typename T>
inline constexpr bool kHasFlag = std::is_same_v<T, bool>;
template <typename T>
inline constexpr bool kHasFlag<Flagged<T>> = true;

template <typename T>
using BitsOf =
    std::conditional_t<sizeof(T) == 2, U16, std::conditional_t<sizeof(T) == 4, U32, U64>>;

template <typename T>
BitsOf<T> to_bits(T value) {
  return std::bit_cast<BitsOf<T>>(value);
}

template <typename T>
T from_bits(BitsOf<T> bits) {
  return std::bit_cast<T>(bits);
}

// `condition ? a : b`, in a form that the compiler will not turn back into a branch.
template <typename T>
T blend(bool condition, T a, T b) {
  const BitsOf<T> mask = -BitsOf<T>{condition};
  return from_bits<T>((to_bits(a) & mask) | (to_bits(b) & ~mask));
}

// `width` bits from `offset` up, sign-extended if T is signed.
template <typename T>
T bit_field(T value, U32 offset, U32 width) {
  constexpr U32 kBits = 8 * sizeof(T);
  const U32 spare = width < kBits ? (kBits - width) % kBits : 0;
  return width == 0 ? 0 : static_cast<T>(BitsOf<T>(value >> offset % kBits) << spare) >> spare;
}

// The bit searches give -1 when they find nothing.
template <typename T>
U32 leading_zeros(T value) {
  return value == 0 ? -1 : std::countl_zero(value);
}

template <typename T>
U32 trailing_zeros(T value) {
  return value == 0 ? -1 : std::countr_zero(value);
}

template <typename T>
U32 leading_sign_bits(T value) {
  return leading_zeros(to_bits<T>(value < 0 ? ~value : value));
}

template <typename T>
T reverse_bits(T value) {
  T mask = ~T{0};
#pragma GCC unroll 6
  for (U32 width = 4 * sizeof(T); width > 0; width /= 2) {
    mask ^= mask << width;
    value = (value >> width & mask) | (value & mask) << width;
  }
  return value;
}

inline Flagged<U32> add_with_carry(U32 a, U32 b, bool carry) {
  const U32 sum = a + b + carry;
  return {sum, ((a & b) | ((a | b) & ~sum)) >> 31 != 0};
}

inline Flagged<U32> subtract_with_borrow(U32 a, U32 b, bool borrow) {
  const U32 difference = a - b - borrow;
  return {difference, ((~a & b) | ((~a | b) & difference)) >> 31 != 0};
}

}  // namespace kermes::sim::isa
