#include "schedule/maths.h"

#include <bit>
#include <cmath>
#include <numbers>
#include <span>

namespace kermes::schedule {
namespace {

using ir::ElementType;
using ir::Opcode;

// An F32, I32 or Bool value with operators, so that formulas read as formulas.
struct Expr {
  kernel::Builder& b;
  kernel::Value value;

  Expr like(double constant) const { return {b, b.constant(value->type.element, constant)}; }
  Expr apply(Opcode opcode) const { return {b, b.math(opcode, {value})}; }
  Expr apply(Opcode opcode, Expr y) const { return {b, b.math(opcode, {value, y.value})}; }
  Expr bits() const { return {b, b.bitcast(value, ElementType::I32)}; }
  Expr as_float() const { return {b, b.bitcast(value, ElementType::F32)}; }
};

#define KERMES_BINARY(name, opcode)                                \
  Expr name(Expr x, Expr y) { return x.apply(Opcode::opcode, y); } \
  [[maybe_unused]] Expr name(Expr x, double y) { return name(x, x.like(y)); }
KERMES_BINARY(operator+, Add)
KERMES_BINARY(operator-, Sub)
KERMES_BINARY(operator*, Mul)
KERMES_BINARY(operator/, Div)
KERMES_BINARY(operator&, And)
KERMES_BINARY(operator^, Xor)
KERMES_BINARY(operator<<, ShiftLeft)
KERMES_BINARY(operator>>, ShiftRightSigned)
KERMES_BINARY(operator<, Less)
KERMES_BINARY(equal, Equal)
KERMES_BINARY(min, Min)
KERMES_BINARY(max, Max)
#undef KERMES_BINARY

Expr abs(Expr x) { return x.apply(Opcode::Abs); }
Expr mul_add(Expr x, Expr y, Expr z) { return {x.b, x.b.mul_add(x.value, y.value, z.value)}; }
Expr select(Expr condition, Expr yes, Expr no) {
  return {no.b, no.b.math(Opcode::Select, {condition.value, yes.value, no.value})};
}

constexpr int kMantissaBits = 23;
constexpr int kExponentBias = 127;
constexpr int32_t kSignBit = INT32_MIN;

// Adding this rounds a small number to an integer, which is left in the sum's low bits.
constexpr double kRounder = 0x1.8p23;

// Constants in parts. All but the last are short enough for their multiples to be exact.
constexpr float kLn2[] = {0x1.62e4p-1F, 0x1.7f7d1cp-20F};
constexpr float kPi[] = {0x1.92p1F, 0x1.fb4p-11F, 0x1.444p-23F, 0x1.68c234p-38F};

// From tools/fit_maths.py, lowest power first.
constexpr float kExp[] = {0.49999997F, 0.16666546F, 0.041667435F, 0.008366277F, 0.0013870726F};
constexpr float kLog[] = {-0.4999999F,  0.33333948F, -0.25001782F, 0.19962151F,
                          -0.16570109F, 0.14916925F, -0.1430936F,  0.087394305F};
constexpr float kSin[] = {-0.1666666F, 0.008333068F, -0.00019809665F, 2.605777e-06F};
constexpr float kErf[] = {0.12837912F,   -0.37612322F, 0.112801455F,
                          -0.026710276F, 0.004916276F, -0.00056259235F};
constexpr float kErfcRoot[] = {0.6297695F,    -0.41548505F,  0.00431839F,
                               0.050841022F,  -0.003804311F, -0.0053974907F,
                               0.0012653309F, 4.265153e-05F, -2.7711378e-05F};

Expr polynomial(Expr x, std::span<const float> coefficients) {
  if (coefficients.size() == 1) return x.like(coefficients[0]);
  return mul_add(polynomial(x, coefficients.subspan(1)), x, x.like(coefficients[0]));
}

// x - n * (the sum of `parts`), keeping the digits that cancellation would lose.
Expr reduce(Expr x, Expr n, std::span<const float> parts) {
  return parts.empty() ? x : reduce(mul_add(n, n.like(-parts[0]), x), n, parts.subspan(1));
}

// Negates x where `sign` has its top bit set.
Expr flip_sign(Expr x, Expr sign) { return (x.bits() ^ (sign & kSignBit)).as_float(); }

// Uses only the low 9 bits of `biased_exponent`, and gives 0 for 0.
Expr power_of_two(Expr biased_exponent) { return (biased_exponent << kMantissaBits).as_float(); }

// e^x as 2^n * (1 + fraction).
struct Exponential {
  Expr exponent;  // n + bias, in its low bits.
  Expr fraction;
};

Exponential split_exp(Expr x, int bias) {
  Expr rounded = mul_add(x, x.like(std::numbers::log2e), x.like(kRounder + bias));
  Expr r = reduce(x, rounded - (kRounder + bias), kLn2);
  Expr tail = polynomial(r, kExp);
  return {rounded.bits(), mul_add(r * r, tail, r)};
}

// Scaling by 2^n in two halves reaches both the denormals and infinity. At the lower limit each
// half is exactly zero, which spares masked attention scores a slow underflow.
Expr exp(Expr x) {
  auto [exponent, fraction] = split_exp(min(max(x, -176), 89), 2 * kExponentBias);
  Expr half = exponent >> 1;
  Expr first = power_of_two(half);
  Expr scaled = mul_add(fraction, first, first);
  return scaled * power_of_two(exponent - half);
}

// Half the result is computed first, because 2^n overflows before the result does.
Expr expm1(Expr x) {
  auto [exponent, fraction] = split_exp(min(max(x, -20), 89), kExponentBias - 1);
  Expr scale = power_of_two(exponent);
  Expr result = mul_add(fraction, scale, scale - 0.5) * 2;
  return select(abs(x) < 0x1p-25, x, result);
}

// (e^2x - 1) / (e^2x + 1)
Expr tanh(Expr x) {
  auto [exponent, fraction] = split_exp(min(abs(x), 10) * 2, kExponentBias);
  Expr scale = power_of_two(exponent);
  Expr numerator = mul_add(fraction, scale, scale - 1);
  return flip_sign(numerator / (numerator + 2), x.bits());
}

// The n for which a positive, normal x is 2^n times something between sqrt(1/2) and sqrt(2).
Expr nearest_exponent(Expr x) {
  return (x.bits() - std::bit_cast<int32_t>(std::numbers::sqrt2_v<float> / 2)) >> kMantissaBits;
}

// x / 2^n, where both are normal or n is 0.
Expr unscale(Expr x, Expr n) { return (x.bits() - (n << kMantissaBits)).as_float(); }

// log(2^n * (1 + f))
Expr join_log(Expr n, Expr f) {
  Expr tail = polynomial(f, kLog);
  Expr small = mul_add(f * f, tail, f);
  return mul_add({n.b, n.b.convert(n.value, ElementType::F32)}, f.like(std::numbers::ln2), small);
}

// Corrects `result` where x is outside the finite part of a logarithm that starts at `pole`.
Expr with_log_limits(Expr result, Expr x, double pole) {
  Expr finite_or_above = select(x < INFINITY, result, x);
  Expr at_pole = select(equal(x, pole), x.like(-INFINITY), finite_or_above);
  return select(x < pole, x.like(NAN), at_pole);
}

Expr log(Expr x) {
  Expr is_denormal = x < 0x1p-126;
  Expr normal = select(is_denormal, x * 0x1p23, x);
  Expr n = nearest_exponent(normal);
  Expr f = unscale(normal, n) - 1;
  return with_log_limits(join_log(select(is_denormal, n - 23, n), f), x, 0);
}

// 1 + x chooses the exponent, and the fraction is then formed from x itself, without its rounding.
Expr log1p(Expr x) {
  Expr n = nearest_exponent(x + 1);
  Expr shift = mul_add(unscale(x.like(4), n), x.like(0.25), x.like(-1));  // 2^-n may be denormal.
  Expr result = with_log_limits(join_log(n, unscale(x, n) + shift), x, -1);
  return select(equal(x, 0), x, result);
}

// Beyond 1, the fourth root of 1 - erf(x) is tame enough for a polynomial, and saves an exp.
Expr erf(Expr x) {
  Expr size = min(abs(x), 4);
  Expr near = mul_add(size, polynomial(size * size, kErf), size);
  Expr root = polynomial(size - 1, kErfcRoot);
  Expr square = root * root;
  Expr far = mul_add(square.apply(Opcode::Neg), square, x.like(1));
  return flip_sign(select(size < 1, near, far), x.bits());
}

Expr largest_lane(Expr x, int step = 1) {
  int lanes = x.value->type.lanes;
  if (step >= lanes) return {x.b, x.b.extract(x.value, 0)};
  std::vector<int> rotation;
  for (int lane = 0; lane < lanes; ++lane) rotation.push_back((lane + step) % lanes);
  return largest_lane(max(x, {x.b, x.b.shuffle(x.value, x.value, rotation)}), 2 * step);
}

// Multiples of kPi's parts are exact only so far. The library takes the rare angles beyond.
Expr unless_huge(Expr result, Opcode opcode, Expr x) {
  constexpr int32_t kLimit = std::bit_cast<int32_t>(8192.0F);
  kernel::Builder& b = x.b;
  kernel::Value variable = b.variable(result.value);
  Expr size = abs(x).bits();
  b.when((largest_lane(size) < kLimit).value, [] {},
         [&] { b.set(variable, select(size < kLimit, result, x.apply(opcode)).value); });
  return {b, b.get(variable)};
}

// sin(x - n * pi)
Expr reduced_sin(Expr x, Expr n) {
  Expr r = reduce(x, n, kPi);
  Expr square = r * r;
  Expr tail = polynomial(square, kSin);
  return mul_add(r * square, tail, r);
}

Expr sin(Expr x) {
  Expr rounded = mul_add(abs(x), x.like(std::numbers::inv_pi), x.like(kRounder));
  Expr result = reduced_sin(abs(x), rounded - kRounder);
  return unless_huge(flip_sign(result, (rounded.bits() << 31) ^ x.bits()), Opcode::Sin, x);
}

// cos(x) is (-1)^n * sin(x - (n - 1/2) * pi).
Expr cos(Expr x) {
  Expr rounded = mul_add(abs(x), x.like(std::numbers::inv_pi), x.like(0.5)) + kRounder;
  Expr result = reduced_sin(abs(x), rounded - kRounder - 0.5);
  return unless_huge(flip_sign(result, rounded.bits() << 31), Opcode::Cos, x);
}

constexpr std::pair<Opcode, Expr (*)(Expr)> kExpansions[] = {
    {Opcode::Exp, exp},   {Opcode::Expm1, expm1}, {Opcode::Log, log}, {Opcode::Log1p, log1p},
    {Opcode::Tanh, tanh}, {Opcode::Erf, erf},     {Opcode::Sin, sin}, {Opcode::Cos, cos}};

}  // namespace

kernel::Value decay(kernel::Builder& b, kernel::Value x) {
  auto [exponent, fraction] = split_exp(max({b, x}, -88), kExponentBias);
  Expr scale = power_of_two(exponent);
  return mul_add(fraction, scale, scale).value;
}

kernel::Value element_op(kernel::Builder& b, Opcode opcode, kernel::Values operands) {
  ElementType element = operands[0]->type.element;
  for (auto [expanded, expand] : kExpansions) {
    if (opcode != expanded || element == ElementType::F64) continue;
    return b.convert(expand({b, b.convert(operands[0], ElementType::F32)}).value, element);
  }
  return b.math(opcode, std::move(operands));
}

}  // namespace kermes::schedule
