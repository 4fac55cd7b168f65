#include "passes/types/narrow_floats.h"

#include <cmath>

#include "ir/float_format.h"

namespace kermes::passes {

using ir::ElementType;
using ir::FloatFormat;
using ir::Term;
using enum FloatFormat::Kind;

namespace {

Term bits_of(Term x) { return x.bitcast(ir::signed_type(byte_size(x.element()))); }

// What to add to the bits of a normal number, once they are in place, to change its bias.
int64_t bias_change(const FloatFormat& format, const FloatFormat& wide) {
  return int64_t{wide.bias - format.bias} << wide.mantissa;
}

// The least of these is denormal in f32, so the step up from it is found by value.
Term encode_power_of_two(Term x, const FloatFormat& format) {
  const FloatFormat& wide = float_format(x.element());
  Term rounded = bits_of(x) - bias_change(format, wide) + (int64_t{1} << (wide.mantissa - 1));
  Term code = (x < std::ldexp(1.5, -format.bias)).select(rounded.like(0), rounded >> wide.mantissa);
  return ((x > 0) & (x < INFINITY)).select(min(code, format.nan()), code.like(format.nan()));
}

Term encode_magnitude(Term size, const FloatFormat& format) {
  const FloatFormat& wide = float_format(size.element());
  int dropped = wide.mantissa - format.mantissa;
  Term bits = bits_of(size) - bias_change(format, wide);
  Term normal = (bits + ((int64_t{1} << (dropped - 1)) - 1) + (bits >> dropped & 1)) >> dropped;
  // The last place of `anchor` is the least denormal, so this addition does the rounding.
  Term anchor = size.like(std::exp2(dropped + 1 - format.bias));
  Term denormal = bits_of(size + anchor) - bits_of(anchor);
  Term finite = (size < std::exp2(1 - format.bias)).select(denormal, normal);
  return is_nan(size).select(finite.like(format.nan()), min(finite, format.overflow()));
}

}  // namespace

Term decode_float(Term byte, ElementType type) {
  const FloatFormat &format = float_format(type), &wide = float_format(ElementType::F32);
  Term bits = byte.convert(ElementType::I32), magnitude = bits & (format.sign_mask() - 1);
  Term normal = ((magnitude << (wide.mantissa - format.mantissa)) + bias_change(format, wide))
                    .bitcast(ElementType::F32);
  Term nan = normal.like(NAN);
  if (format.kind == PowerOfTwo) {
    return (bits == format.nan()).select(nan, max(normal, std::exp2(-format.bias)));
  }
  Term denormal = magnitude.convert(ElementType::F32) * format.decode(1);
  Term size = (magnitude < 1 << format.mantissa).select(denormal, normal);
  if (format.kind == Ieee || format.kind == NoInfinity) {
    size = (magnitude > format.largest()).select(nan, size);
  }
  if (format.kind == Ieee)
    size = (magnitude == format.overflow()).select(size.like(INFINITY), size);
  Term value = ((bits & format.sign_mask()) == 0).select(size, -size);
  return format.kind == NoNegativeZero ? (bits == format.nan()).select(nan, value) : value;
}

Term encode_float(Term x, ElementType type) {
  const FloatFormat& format = float_format(type);
  if (format.kind == PowerOfTwo) return encode_power_of_two(x, format).convert(ElementType::U8);
  Term magnitude = encode_magnitude(abs(x), format), is_negative = sign_bit(x);
  if (format.kind == NoNegativeZero) {
    is_negative = is_negative & ((magnitude & (format.sign_mask() - 1)) != 0);
  }
  return is_negative.select(magnitude ^ format.sign_mask(), magnitude).convert(ElementType::U8);
}

}  // namespace kermes::passes
