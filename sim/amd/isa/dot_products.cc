// The vector ALU's dot products, which multiply the fields of two registers and add a third.
#include <algorithm>

#include "isa/float_math.h"
#include "isa/small_floats.h"
#include "isa/vector_ops.h"

namespace kermes::sim::isa {
namespace {

// Each of the three is signed or not as its type is.
template <U32 kWidth, bool kClamp, typename A, typename B, typename C>
U32 dot(A a, B b, C c) {
  using Sum = std::conditional_t<kClamp, I64, U32>;
  Sum sum = c;
#pragma GCC unroll 8
  for (U32 at = 0; at < 32; at += kWidth) {
    sum += Sum(bit_field(a, at, kWidth)) * Sum(bit_field(b, at, kWidth));
  }
  if constexpr (kClamp) {
    sum = std::clamp<I64>(sum, std::numeric_limits<C>::min(), std::numeric_limits<C>::max());
  }
  return sum;
}

template <U32 kWidth, bool kClamp>
U32 mixed_dot(U32 a, U32 b, I32 c, Variant is_signed) {
  const auto with = [=](auto first) {
    return is_signed.value & 2 ? dot<kWidth, kClamp>(first, I32(b), c)
                               : dot<kWidth, kClamp>(first, b, c);
  };
  return is_signed.value & 1 ? with(I32(a)) : with(a);
}

template <bool kClamp>
void add_integer_dots(VectorOps& ops) {
  ops.set_type(kClamp ? "+clamp" : "");
  ops.add("dot2_u32_u16*", [](U32 a, U32 b, U32 c) { return dot<16, kClamp>(a, b, c); });
  ops.add("dot4_u32_u8*", [](U32 a, U32 b, U32 c) { return dot<8, kClamp>(a, b, c); });
  ops.add("dot8_u32_u4*", [](U32 a, U32 b, U32 c) { return dot<4, kClamp>(a, b, c); });
  ops.add("dot2_i32_i16* dot2c_i32_i16*",
          [](I32 a, I32 b, I32 c) { return dot<16, kClamp>(a, b, c); });
  ops.add("dot4_i32_i8* dot4c_i32_i8*",
          [](I32 a, I32 b, I32 c) { return dot<8, kClamp>(a, b, c); });
  ops.add("dot8_i32_i4* dot8c_i32_i4*",
          [](I32 a, I32 b, I32 c) { return dot<4, kClamp>(a, b, c); });
  ops.add("dot4_i32_iu8*", [](U32 a, U32 b, I32 c, Variant is_signed) {
    return mixed_dot<8, kClamp>(a, b, c, is_signed);
  });
  ops.add("dot8_i32_iu4*", [](U32 a, U32 b, I32 c, Variant is_signed) {
    return mixed_dot<4, kClamp>(a, b, c, is_signed);
  });
}

float dot_f16(HalfPair a, HalfPair b, float c) {
  return c + a.low() * b.low() + a.high() * b.high();
}

// A HalfPair, since neg_lo and neg_hi find the signs at the same bits.
float dot_bf16(HalfPair a, HalfPair b, float c) {
  const auto product = [=](U32 shift) {
    return flush(from_bf16(a.bits >> shift)) * flush(from_bf16(b.bits >> shift));
  };
  return flush(flush(c) + product(0) + product(16));
}

template <bool kFirstIsBf8, bool kSecondIsBf8>
void add_float8_dot(VectorOps& ops, std::string_view name) {
  ops.add(name, [](U32 a, U32 b, float sum) {
    for (U32 at = 0; at < 32; at += 8) {
      sum += Float8::ocp(kFirstIsBf8).widen(a >> at) * Float8::ocp(kSecondIsBf8).widen(b >> at);
    }
    return sum;
  });
}

}  // namespace

void add_dot_products(VectorOps& ops) {
  add_integer_dots<false>(ops);
  add_integer_dots<true>(ops);
  ops.add("dot2_f32_f16 dot2c_f32_f16 dot2acc_f32_f16",
          [](HalfPair a, HalfPair b, float c) { return dot_f16(a, b, c); });
  ops.add("dot2_f32_bf16 dot2c_f32_bf16 dot2acc_f32_bf16",
          [](HalfPair a, HalfPair b, float c) { return dot_bf16(a, b, c); });
  ops.add("dot2_f16_f16", [](HalfPair a, HalfPair b, Half c) -> Half { return dot_f16(a, b, c); });
  ops.add("dot2_bf16_bf16",
          [](HalfPair a, HalfPair b, U16 c) { return to_bf16(dot_bf16(a, b, from_bf16(c))); });
  add_float8_dot<false, false>(ops, "dot4_f32_fp8_fp8");
  add_float8_dot<false, true>(ops, "dot4_f32_fp8_bf8");
  add_float8_dot<true, false>(ops, "dot4_f32_bf8_fp8");
  add_float8_dot<true, true>(ops, "dot4_f32_bf8_bf8");
}

}  // namespace kermes::sim::isa
