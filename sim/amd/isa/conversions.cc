// The vector ALU's conversions to and from floating point.
#include "isa/float_math.h"
#include "isa/small_floats.h"
#include "isa/vector_ops.h"

namespace kermes::sim::isa {
namespace {

// Towards zero, saturating, and 0 for a NaN.
template <typename Integer, typename Real>
Integer to_integer(Real value) {
  using Limits = std::numeric_limits<Integer>;
  constexpr Real kBeyond = Limits::max() + 1.0;
  const bool in_range = (value > Limits::min()) & (value < kBeyond);
  const Integer limit = value > 0 ? Limits::max() : value < 0 ? Limits::min() : 0;
  const auto inside = static_cast<Integer>(in_range ? value : 0);
  return in_range ? inside : limit;
}

Half towards_zero(float value) {
  const Half nearest = value;
  return from_bits<Half>(nearest.bits - (std::abs(+nearest) > std::abs(value)));
}

}  // namespace

void add_conversions(VectorOps& ops) {
  ops.add("cvt_f16_f32", [](float a) -> Half { return a; });
  ops.add("cvt_f32_f16", [](Half a) { return quiet<float>(a); });
  ops.add("cvt_f32_f64", [](double a) -> float { return a; });
  ops.add("cvt_f64_f32", [](float a) -> double { return a; });
  ops.add("cvt_f16_i16", [](I16 a) -> Half { return static_cast<float>(a); });
  ops.add("cvt_f16_u16", [](U16 a) -> Half { return static_cast<float>(a); });
  ops.add("cvt_f32_i32", [](I32 a) -> float { return a; });
  ops.add("cvt_f32_u32", [](U32 a) -> float { return a; });
  ops.add("cvt_f64_i32", [](I32 a) -> double { return a; });
  ops.add("cvt_f64_u32", [](U32 a) -> double { return a; });
  ops.add("cvt_f32_ubyte0", [](U32 a) -> float { return a & 0xff; });
  ops.add("cvt_f32_ubyte1", [](U32 a) -> float { return a >> 8 & 0xff; });
  ops.add("cvt_f32_ubyte2", [](U32 a) -> float { return a >> 16 & 0xff; });
  ops.add("cvt_f32_ubyte3", [](U32 a) -> float { return a >> 24; });
  ops.add("cvt_i16_f16", [](Half a) { return to_integer<I16>(+a); });
  ops.add("cvt_u16_f16", [](Half a) { return to_integer<U16>(+a); });
  ops.add("cvt_i32_f32", [](float a) { return to_integer<I32>(a); });
  ops.add("cvt_u32_f32", [](float a) { return to_integer<U32>(a); });
  ops.add("cvt_i32_f64", [](double a) { return to_integer<I32>(a); });
  ops.add("cvt_u32_f64", [](double a) { return to_integer<U32>(a); });
  ops.add("cvt_flr_i32_f32 cvt_floor_i32_f32",
          [](float a) { return to_integer<I32>(std::floor(a)); });
  ops.add("cvt_rpi_i32_f32 cvt_nearest_i32_f32",
          [](float a) { return to_integer<I32>(std::floor(a + 0.5f)); });
  ops.add("cvt_f32_bf16", [](U16 a) { return from_bf16(a); });
  ops.add("cvt_pk_bf16_f32", [](float a, float b) { return to_bf16(a) | U32{to_bf16(b)} << 16; });
  ops.add("cvt_pk_f16_f32", [](float a, float b) { return pack(a, b); });
  ops.add("pack_b32_f16", [](Half a, Half b) { return pack(a, b); });
  ops.add("cvt_pkrtz_f16_f32 cvt_pk_rtz_f16_f32",
          [](float a, float b) { return pack(towards_zero(a), towards_zero(b)); });
}

}  // namespace kermes::sim::isa
