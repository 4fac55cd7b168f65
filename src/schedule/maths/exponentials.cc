#include "schedule/maths/exponentials.h"

#include <cmath>
#include <numbers>

namespace kermes::schedule::maths {
namespace {

constexpr double kLn2Parts32[] = {0x1.62e4p-1F, 0x1.7f7d1cp-20F};
constexpr double kLn2Parts64[] = {0x1.62e42feep-1, 0x1.a39ef35793c76p-33};
constexpr Table kLn2Parts{kLn2Parts32, kLn2Parts64};

constexpr double kExp32[] = {0.49999997F, 0.16666546F, 0.041667435F, 0.008366277F, 0.0013870726F};
constexpr double kExp64[] = {0.5,
                             0.16666666666666677,
                             0.04166666666666663,
                             0.008333333333321527,
                             0.0013888888888911178,
                             0.00019841269886337027,
                             2.4801587264809646e-05,
                             2.7557243985392677e-06,
                             2.755732825837203e-07,
                             2.5109126760354425e-08,
                             2.0897396328419416e-09};
constexpr Table kExp{kExp32, kExp64};

constexpr double kLog32[] = {-0.4999999F,  0.33333948F, -0.25001782F, 0.19962151F,
                             -0.16570109F, 0.14916925F, -0.1430936F,  0.087394305F};
constexpr double kLog64[] = {0.6666666666666734,  0.3999999999941646,  0.2857142874210709,
                             0.22222198593409373, 0.18183563624218352, 0.15314061124236963,
                             0.14795907250018403};

constexpr double kPowLog32[] = {0.6000023F, 0.4282064F, 0.35129213F};
constexpr double kPowLog64[] = {0.600000000000034,  0.42857142855144315, 0.33333333780761887,
                                0.2727267647508895, 0.23080139448805587, 0.19885146573292167,
                                0.19795235214134818};
constexpr Table kPowLog{kPowLog32, kPowLog64};

// Uses only as many low bits as a sign and an exponent have, and gives 0 for 0.
Expr power_of_two(Expr biased_exponent) {
  return (biased_exponent << biased_exponent.mantissa_bits()).as_float();
}

// The multiple of ln 2 that is nearest to a number.
struct Multiple {
  Expr n;
  Expr exponent;  // n + bias, in its low bits.
};

Multiple nearest_multiple(Expr x, int bias) {
  Expr rounded = mul_add(x, x.like(std::numbers::log2e), x.like(x.rounder() + bias));
  return {rounded - (x.rounder() + bias), rounded.bits()};
}

// e^x as 2^n * (1 + fraction).
struct Exponential {
  Expr exponent;
  Expr fraction;
};

Exponential split_exp(Expr x, int bias) {
  auto [n, exponent] = nearest_multiple(x, bias);
  Expr r = reduce(x, n, kLn2Parts.of(x));
  Expr tail = polynomial(r, kExp.of(x));
  return {exponent, mul_add(r * r, tail, r)};
}

// Scaling by 2^n in two halves reaches both the denormals and infinity. At the lower limit each
// half is exactly zero, which spares masked attention scores a slow underflow.
Expr within_exp_limits(Expr x) { return min(max(x, x.pick(-176, -1418)), x.pick(89, 710)); }

std::pair<Expr, Expr> halves_of_power(Expr doubly_biased_exponent) {
  Expr half = doubly_biased_exponent >> 1;
  return {power_of_two(half), power_of_two(doubly_biased_exponent - half)};
}

// The n for which a positive, normal x is 2^n times something between sqrt(1/2) and sqrt(2).
Expr nearest_exponent(Expr x) {
  return (x.bits() - x.like(std::numbers::sqrt2 / 2).bits()) >> x.mantissa_bits();
}

// x / 2^n, where both are normal or n is 0.
Expr unscale(Expr x, Expr n) { return (x.bits() - (n << x.mantissa_bits())).as_float(); }

// A positive number as 2^n * (1 + f).
struct Parts {
  Expr n, f;
};

Parts take_apart(Expr x) {
  Expr is_denormal = x < x.pick(0x1p-126, 0x1p-1022);
  Expr normal = select(is_denormal, x * std::ldexp(1, x.mantissa_bits()), x);
  Expr n = nearest_exponent(normal);
  Expr f = unscale(normal, n) - 1;
  return {select(is_denormal, n - x.mantissa_bits(), n).to_float(), f};
}

// For F64 a division pays: log(1 + f) is 2 atanh(s), whose series has a third as many terms. Its
// first, 2s, is written as f - s f, so that the rounding of s hardly shows.
Expr log_of(const Parts& parts) {
  auto [n, f] = parts;
  if (!f.is_wide()) {
    Expr tail = polynomial(f, kLog32);
    return mul_add(n, f.like(std::numbers::ln2), mul_add(f * f, tail, f));
  }
  Expr s = f / (f + 2), square = s * s, half_square = f * f * 0.5;
  Expr tail = mul_add(square, polynomial(square, kLog64), half_square);
  Expr small = mul_add(s, tail, n * kLn2Parts64[1]) - half_square;
  return mul_add(n, f.like(kLn2Parts64[0]), f + small);
}

// Corrects `result` where x is outside the finite part of a logarithm that starts at `pole`.
Expr with_log_limits(Expr result, Expr x, double pole) {
  Expr finite_or_above = select(x < INFINITY, result, x);
  Expr at_pole = select(equal(x, pole), x.like(-INFINITY), finite_or_above);
  return select(x < pole, x.like(NAN), at_pole);
}

// The leading half of the digits. Two such numbers have an exact product, fused or not.
Expr head(Expr x) { return (x.bits() & -std::ldexp(1, x.mantissa_bits() / 2 + 1)).as_float(); }

// The same number, of which the high part is a head. The two parts must not nearly cancel.
Sum shortened(const Sum& x) {
  Expr high = head(x.rounded());
  return {high, (x.high - high) + x.low};
}

// Of numbers that have been shortened.
Sum operator*(const Sum& x, const Sum& y) {
  return {x.high * y.high, mul_add(x.high, y.low, x.low * y.rounded())};
}

// With the ten or so further bits that a power's large exponent brings into view.
// It is n ln 2 + 2/3 s (3 + s^2 + ...), where s is f / (2 + f).
Sum precise_log(Expr x) {
  auto [n, f] = take_apart(x);
  Sum divisor = shortened({f.like(2), f});
  Expr inverse = f.like(1) / (f + 2), quotient = head(f * inverse);
  Sum s{quotient, mul_add(-quotient, divisor.low, mul_add(-quotient, divisor.high, f)) * inverse};

  Sum square = s * s;
  Expr z = square.rounded();
  Expr tail = mul_add(z * z, polynomial(z, kPowLog.of(x)), square.low);
  Sum leading = exact_sum(x.like(3), square.high);
  Sum series = shortened({leading.high, leading.low + tail});

  double two_thirds = x.pick(0x1.554p-1, 0x1.555555p-1);
  Sum small = shortened(s * series) * Sum{x.like(two_thirds), x.like((2 - 3 * two_thirds) / 3)};
  Numbers ln2 = kLn2Parts.of(x);
  Sum total = exact_sum(n * ln2[0], small.high);
  return shortened({total.high, total.low + mul_add(n, n.like(ln2[1]), small.low)});
}

// Rounds only once, so a power that the type can hold comes out exactly.
Expr precise_exp(const Sum& x) {
  Expr high = within_exp_limits(x.high), low = select(equal(high, x.high), x.low, high.like(0));
  auto [n, exponent] = nearest_multiple(high + low, 2 * high.exponent_bias());
  Numbers ln2 = kLn2Parts.of(high);
  Sum r = exact_sum(reduce(high, n, ln2.first(1)), reduce(low, n, ln2.last(1)));
  Expr tail = polynomial(r.high, kExp.of(high));
  Expr small = mul_add(r.high * r.high, tail, mul_add(r.low, r.high, r.low));
  Sum leading = exact_sum(high.like(1), r.high);
  auto [first, second] = halves_of_power(exponent);
  return (leading.high + (leading.low + small)) * first * second;
}

Expr is_integer(Expr x) { return equal(x.apply(ir::Opcode::Floor), x); }

}  // namespace

Expr exp(Expr x) {
  auto [exponent, fraction] = split_exp(within_exp_limits(x), 2 * x.exponent_bias());
  auto [first, second] = halves_of_power(exponent);
  return mul_add(fraction, first, first) * second;
}

// Half the result is computed first, because 2^n overflows before the result does.
Expr expm1(Expr x) {
  Expr limited = min(max(x, x.pick(-20, -40)), x.pick(89, 710));
  auto [exponent, fraction] = split_exp(limited, x.exponent_bias() - 1);
  Expr scale = power_of_two(exponent);
  Expr result = mul_add(fraction, scale, scale - 0.5) * 2;
  return select(abs(x) < x.pick(0x1p-25, 0x1p-54), x, result);
}

Expr decay(Expr x) {
  auto [exponent, fraction] = split_exp(max(x, -88), x.exponent_bias());
  Expr scale = power_of_two(exponent);
  return mul_add(fraction, scale, scale);
}

// (e^2x - 1) / (e^2x + 1)
Expr tanh(Expr x) {
  auto [exponent, fraction] = split_exp(min(abs(x), x.pick(10, 20)) * 2, x.exponent_bias());
  Expr scale = power_of_two(exponent);
  Expr numerator = mul_add(fraction, scale, scale - 1);
  return flip_sign(numerator / (numerator + 2), x.bits());
}

Expr log(Expr x) { return with_log_limits(log_of(take_apart(x)), x, 0); }

// 1 + x chooses the exponent, and the fraction is then formed from x itself, without its rounding.
Expr log1p(Expr x) {
  Expr n = nearest_exponent(x + 1);
  Expr shift = mul_add(unscale(x.like(4), n), x.like(0.25), x.like(-1));  // 2^-n may be denormal.
  Expr result = with_log_limits(log_of({n.to_float(), unscale(x, n) + shift}), x, -1);
  return select(equal(x, 0), x, result);
}

Expr pow(Expr x, Expr y) {
  // Any greater exponent has the same effect: it is even, and leaves only 1 finite and non-zero.
  Expr limited = min(max(y, -0x1p64), 0x1p64), high = head(limited);
  Expr ordinary = precise_exp(Sum{high, limited - high} * precise_log(abs(x)));
  Expr is_zero = equal(x, 0), is_whole = is_integer(y);
  Expr extreme = select(is_zero ^ (y < 0), x.like(0), x.like(INFINITY));
  Expr size = select(is_zero | equal(abs(x), INFINITY), extreme,
                     select(is_whole | (x.like(0) < x), ordinary, x.like(NAN)));
  Expr is_odd = is_whole & is_integer(y * 0.5).apply(ir::Opcode::Not);
  Expr result = select(is_odd, flip_sign(size, x.bits()), size);
  Expr is_nan = unequal(x, x) | unequal(y, y);
  return select(equal(x, 1) | equal(y, 0), x.like(1), select(is_nan, x.like(NAN), result));
}

// A rough root, short enough for its square to be exact, times two terms of (1 + ratio)^(1/3).
Expr cbrt(Expr x) {
  Expr size = abs(x), rough = head(exp(log_of(take_apart(size)) * (1.0 / 3)));
  Expr excess = size / (rough * rough) - rough, ratio = excess / rough;
  Expr root = mul_add(excess, mul_add(ratio, x.like(-1.0 / 9), x.like(1.0 / 3)), rough);
  return select((x.like(0) < size) & (size < INFINITY), flip_sign(root, x.bits()), x);
}

}  // namespace kermes::schedule::maths
