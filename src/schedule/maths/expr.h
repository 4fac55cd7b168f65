// Kernel values with operators, so that formulas read as formulas, and serve F32 and F64 alike.
#pragma once

#include <span>

#include "kernel/builder.h"

namespace kermes::schedule::maths {

// An F32 or an F64, an integer of the same width, or a Bool.
struct Expr {
  kernel::Builder& b;
  kernel::Value value;

  bool is_wide() const { return byte_size(value->type.element) == 8; }
  double pick(double for_f32, double for_f64) const { return is_wide() ? for_f64 : for_f32; }
  int mantissa_bits() const { return is_wide() ? 52 : 23; }
  int exponent_bias() const { return is_wide() ? 1023 : 127; }
  // Adding this rounds a small number to an integer, which is left in the sum's low bits.
  double rounder() const { return pick(0x1.8p23, 0x1.8p52); }

  Expr like(double constant) const { return {b, b.constant(value->type.element, constant)}; }
  Expr apply(ir::Opcode opcode) const { return {b, b.math(opcode, {value})}; }
  Expr apply(ir::Opcode opcode, Expr y) const { return {b, b.math(opcode, {value, y.value})}; }
  Expr operator-() const { return apply(ir::Opcode::Neg); }

  Expr bits() const { return {b, b.bitcast(value, ir::signed_type(is_wide() ? 8 : 4))}; }
  Expr as_float() const { return {b, b.bitcast(value, float_type())}; }
  // Of a small integer. Few machines convert 64-bit vectors.
  Expr to_float() const {
    return {b, b.convert(b.convert(value, ir::ElementType::I32), float_type())};
  }

 private:
  ir::ElementType float_type() const {
    return is_wide() ? ir::ElementType::F64 : ir::ElementType::F32;
  }
};

#define KERMES_BINARY(name, opcode)                                           \
  inline Expr name(Expr x, Expr y) { return x.apply(ir::Opcode::opcode, y); } \
  inline Expr name(Expr x, double y) { return name(x, x.like(y)); }
KERMES_BINARY(operator+, Add)
KERMES_BINARY(operator-, Sub)
KERMES_BINARY(operator*, Mul)
KERMES_BINARY(operator/, Div)
KERMES_BINARY(operator&, And)
KERMES_BINARY(operator|, Or)
KERMES_BINARY(operator^, Xor)
KERMES_BINARY(operator<<, ShiftLeft)
KERMES_BINARY(operator>>, ShiftRightSigned)
KERMES_BINARY(operator<, Less)
KERMES_BINARY(operator<=, LessEqual)
KERMES_BINARY(equal, Equal)
KERMES_BINARY(unequal, NotEqual)
KERMES_BINARY(min, Min)
KERMES_BINARY(max, Max)
#undef KERMES_BINARY

inline Expr abs(Expr x) { return x.apply(ir::Opcode::Abs); }
inline Expr mul_add(Expr x, Expr y, Expr z) {
  return {x.b, x.b.mul_add(x.value, y.value, z.value)};
}
inline Expr select(Expr condition, Expr yes, Expr no) {
  return {no.b, no.b.math(ir::Opcode::Select, {condition.value, yes.value, no.value})};
}

// Negates x where the integer `sign` has its top bit set.
inline Expr flip_sign(Expr x, Expr sign) {
  return (x.bits() ^ (sign & x.like(-0.0).bits())).as_float();
}

using Numbers = std::span<const double>;

// Numbers that differ between the two types.
struct Table {
  Numbers f32, f64;

  Numbers of(Expr x) const { return x.is_wide() ? f64 : f32; }
};

// Estrin's scheme: the two halves of a polynomial do not wait for each other.
inline Expr in_halves(Expr x, Numbers coefficients) {
  if (coefficients.size() == 1) return x.like(coefficients[0]);
  size_t half = 1;
  kernel::Value power = x.value;
  for (; 2 * half < coefficients.size(); half *= 2)
    power = x.b.math(ir::Opcode::Mul, {power, power});
  return mul_add(in_halves(x, coefficients.subspan(half)), {x.b, power},
                 in_halves(x, coefficients.first(half)));
}

// The lowest power comes first. Coefficients are from tools/fit_maths.py. Those for F64 are too
// many for one chain, but the last step is still Horner's, which rounds least.
inline Expr polynomial(Expr x, Numbers coefficients) {
  if (coefficients.size() == 1) return x.like(coefficients[0]);
  Expr rest = (x.is_wide() ? in_halves : polynomial)(x, coefficients.subspan(1));
  return mul_add(rest, x, x.like(coefficients[0]));
}

// x - n * (the sum of `parts`), keeping the digits that cancellation would lose. All parts but the
// last are short enough for their multiples to be exact.
inline Expr reduce(Expr x, Expr n, Numbers parts) {
  return parts.empty() ? x : reduce(mul_add(n, n.like(-parts[0]), x), n, parts.subspan(1));
}

// A number with more digits than its type has.
struct Sum {
  Expr high, low;

  Expr rounded() const { return high + low; }
};

// Loses nothing if x is the larger, or if x + y is exact.
inline Sum exact_sum(Expr x, Expr y) {
  Expr high = x + y;
  return {high, (x - high) + y};
}

}  // namespace kermes::schedule::maths
