// The vector ALU's floating-point arithmetic.
//
// f16 is computed in f32 (unary plus widens it), which is enough for one rounding to be right. The
// approximate instructions (rcp, exp and so on) are nearly exact, within the manuals' bounds.
#include <algorithm>

#include "isa/division.h"
#include "isa/vector_ops.h"

namespace kermes::sim::isa {
namespace {

template <typename T>
T fused(T a, T b, T c) {
  if constexpr (std::is_same_v<T, Half>) {
    return double{a} * double{b} + double{c};
  } else {
    return std::fma(a, b, c);
  }
}

// It knows no denormals, whatever the mode.
float unfused(float a, float b, float c) { return flush(flush(flush(a) * flush(b)) + flush(c)); }

template <typename T>
T scale(T a, I32 exponent) {
  if constexpr (std::is_same_v<T, double>) {
    return std::ldexp(a, exponent);
  } else {
    return double{a} * from_bits<double>(U64(1023 + std::clamp(exponent, -400, 400)) << 52);
  }
}

template <typename T>
T fraction(T a) {
  const auto below_one = +from_bits<T>(to_bits(T(1.0f)) - 1);
  return std::min(a - std::floor(+a), below_one);
}

// The approximate f32 instructions know no denormals, whatever the mode.
template <typename T>
T approximate(T a, auto function) {
  if constexpr (std::is_same_v<T, float>) {
    return flush(function(flush(a)));
  } else {
    return function(+a);
  }
}

template <typename T>
void add_common(VectorOps& ops, std::string_view type) {
  using Exponent = std::conditional_t<std::is_same_v<T, Half>, I16, I32>;
  // As bits, an f32 escapes the flushing of denormals.
  using Classified = std::conditional_t<std::is_same_v<T, float>, U32, T>;
  ops.set_type(type);
  ops.add_compares<T>("f lt eq le gt lg ge o u nge nlg ngt nle neq nlt tru");
  ops.add("cmp_class_* cmpx_class_*", [](Classified a, Exponent classes) {
    return (classes >> class_of<T>(to_bits(a)) & 1) != 0;
  });
  ops.add("add_*", [](T a, T b) -> T { return a + b; });
  ops.add("mul_*", [](T a, T b) -> T { return a * b; });
  ops.add("fma_* fmac_* fmaak_* fmamk_*", [](T a, T b, T c) { return fused(a, b, c); });
  ops.add("floor_*", [](T a) -> T { return std::floor(+a); });
  ops.add("ceil_*", [](T a) -> T { return std::ceil(+a); });
  ops.add("trunc_*", [](T a) -> T { return std::trunc(+a); });
  ops.add("rndne_*", [](T a) -> T { return std::nearbyint(+a); });
  ops.add("fract_*", [](T a) { return fraction(a); });
  ops.add("ldexp_*", [](T a, Exponent exponent) { return scale(a, exponent); });
  ops.add("frexp_mant_*", [](T a) -> T {
    int exponent = 0;
    return std::frexp(+a, &exponent);
  });
  ops.add("frexp_exp_i32_* frexp_exp_i16_*", [](T a) -> Exponent {
    int exponent = 0;
    return std::isfinite(std::frexp(+a, &exponent)) ? exponent : 0;
  });
  ops.add("rcp_* rcp_iflag_*", [](T a) { return approximate(a, [](auto x) { return 1 / x; }); });
  ops.add("sqrt_*", [](T a) { return approximate(a, [](auto x) { return std::sqrt(x); }); });
  ops.add("rsq_*", [](T a) { return approximate(a, [](double x) { return 1 / std::sqrt(x); }); });
}

// For f16 and f32.
template <typename T>
void add_narrow(VectorOps& ops, std::string_view type) {
  add_common<T>(ops, type);
  ops.add("sub_*", [](T a, T b) -> T { return a - b; });
  ops.add("subrev_*", [](T a, T b) -> T { return b - a; });
  ops.add("exp_*", [](T a) { return approximate(a, [](float x) { return std::exp2(x); }); });
  ops.add("log_*", [](T a) { return approximate(a, [](float x) { return std::log2(x); }); });
  ops.add("sin_*", [](T a) -> T { return sine_of_turns(a); });
  ops.add("cos_*", [](T a) -> T { return sine_of_turns(std::remainder(double{a}, 1.0) + 0.25); });
}

// For f32 and f64.
template <typename T>
void add_division(VectorOps& ops, std::string_view type) {
  ops.set_type(type);
  ops.add("div_scale_*", [](T a, T b, T c) { return div_scale(a, b, c); });
  ops.add("div_fmas_*", [](T a, T b, T c, bool scaled) { return div_fmas(a, b, c, scaled); });
  ops.add("div_fixup_*", [](T a, T b, T c) { return div_fixup(a, b, c); });
}

}  // namespace

void add_float_ops(VectorOps& ops) {
  add_narrow<Half>(ops, "f16");
  add_narrow<float>(ops, "f32");
  add_common<double>(ops, "f64");
  add_division<float>(ops, "f32");
  add_division<double>(ops, "f64");
  ops.add("div_fixup_f16 div_fixup_legacy_f16",
          [](Half a, Half b, Half c) -> Half { return div_fixup<float>(a, b, c); });
  ops.add("fma_legacy_f16", [](Half a, Half b, Half c) { return fused(a, b, c); });
  ops.add("mul_legacy_f32 mul_dx9_zero_f32",
          [](float a, float b) { return a == 0 || b == 0 ? 0 : a * b; });
  ops.add("fma_dx9_zero_f32 fmac_dx9_zero_f32", [](float a, float b, float c) {
    return a == 0 || b == 0 ? c + 0.0f : std::fma(a, b, c);
  });
  ops.add("trig_preop_f64", [](double a, U32 segment) { return trig_preop(a, segment); });
  ops.add("mad_f32 mac_f32 madak_f32 madmk_f32 mad_mix_f32",
          [](float a, float b, float c) { return unfused(a, b, c); });
  ops.add("mad_mixlo_f16 mad_mixhi_f16",
          [](float a, float b, float c) -> Half { return unfused(a, b, c); });
  ops.add("fma_mix_f32", [](float a, float b, float c) { return std::fma(a, b, c); });
  ops.add("fma_mixlo_f16 fma_mixhi_f16",
          [](float a, float b, float c) -> Half { return std::fma(a, b, c); });
}

}  // namespace kermes::sim::isa
