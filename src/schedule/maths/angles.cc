#include "schedule/maths/angles.h"

#include <numbers>

namespace kermes::schedule::maths {
namespace {

using ir::Opcode;

constexpr double kPiParts32[] = {0x1.92p1F, 0x1.fb4p-11F, 0x1.444p-23F, 0x1.68c234p-38F};
constexpr double kPiParts64[] = {0x1.921fb54p1, 0x1.10b4611p-29, 0x1.4c4c662p-58,
                                 0x1.1701b839a252p-87};
constexpr Table kPiParts{kPiParts32, kPiParts64};

constexpr double kHalfTurnSin32[] = {-0.1666666F, 0.008333068F, -0.00019809665F, 2.605777e-06F};

constexpr double kSin32[] = {-0.16666654F, 0.008332106F, -0.00019507846F};
constexpr double kSin64[] = {-0.1666666666666663,   0.008333333333321855,   -0.00019841269829376336,
                             2.755731354631773e-06, -2.505073580524103e-08, 1.5895524437617895e-10};
constexpr Table kSin{kSin32, kSin64};

constexpr double kCos32[] = {0.041666646F, -0.0013887308F, 2.4432104e-05F};
constexpr double kCos64[] = {0.04166666666666658,    -0.0013888888888871122,
                             2.4801587287694975e-05, -2.755731385667683e-07,
                             2.087565828289144e-09,  -1.1356390848820003e-11};
constexpr Table kCos{kCos32, kCos64};

constexpr double kAtan32[] = {-0.33333233F, 0.19994168F, -0.14174205F, 0.10155718F, -0.051247858F};
constexpr double kAtan64[] = {-0.3333333333333298,  0.19999999999903134,   -0.14285714276388342,
                              0.11111110659739348,  -0.09090896247137173,  0.0769207394729896,
                              -0.06663810945046213, 0.05858300973545618,   -0.05122014296212206,
                              0.04186526592537452,  -0.027435284815066616, 0.010117068425906183};
constexpr Table kAtan{kAtan32, kAtan64};

// Moves one of an integer's bits to the place of the sign.
Expr as_sign(Expr n, int bit) { return n << (n.pick(31, 63) - bit); }

Expr largest_lane(Expr x, int step = 1) {
  int lanes = x.value->type.lanes;
  if (step >= lanes) return {x.b, x.b.extract(x.value, 0)};
  std::vector<int> rotation;
  for (int lane = 0; lane < lanes; ++lane) rotation.push_back((lane + step) % lanes);
  return largest_lane(max(x, {x.b, x.b.shuffle(x.value, x.value, rotation)}), 2 * step);
}

// Multiples of pi's parts are exact only so far. The library takes the rare angles beyond.
Expr unless_huge(Expr result, Opcode opcode, Expr x) {
  kernel::Builder& b = x.b;
  // An F32's bits are in its order, NaN included, and are cheap to compare.
  auto order = [&](Expr y) { return Expr{b, b.convert(y.value, ir::ElementType::F32)}.bits(); };
  Expr size = order(abs(x)), limit = order(x.like(x.pick(0x1p13, 0x1p24)));
  kernel::Value variable = b.variable(result.value);
  b.when((largest_lane(size) < limit).value, [] {},
         [&] { b.set(variable, select(size < limit, result, x.apply(opcode)).value); });
  return {b, b.get(variable)};
}

// sin(x - n * pi), for F32. One polynomial over half a turn is quick, and a little less accurate.
Expr half_turn_sin(Expr x, Expr n) {
  Expr r = reduce(x, n, kPiParts32);
  Expr square = r * r;
  Expr tail = polynomial(square, kHalfTurnSin32);
  return mul_add(r * square, tail, r);
}

// x less n times half the sum of `parts`, with what each subtraction rounds away.
Sum less_right_angles(const Sum& x, Expr n, Numbers parts) {
  if (parts.empty()) return x;
  Sum rest = exact_sum(x.high, n * (-parts[0] / 2));
  return less_right_angles({rest.high, x.low + rest.low}, n, parts.subspan(1));
}

// An angle as so many right angles, and the sine and cosine of what is left.
struct Quadrant {
  Expr count;  // In its low bits.
  Expr sin, cos;

  Expr is_odd() const { return equal(count & 1, 1); }
  Expr whole_sin() const { return flip_sign(select(is_odd(), cos, sin), as_sign(count, 1)); }
  Expr whole_cos() const { return Quadrant{count + 1, sin, cos}.whole_sin(); }
};

Quadrant quadrant_of(Expr x) {
  Expr rounded = mul_add(x, x.like(2 * std::numbers::inv_pi), x.like(x.rounder()));
  Expr n = rounded - x.rounder();
  Numbers pi = kPiParts.of(x);
  Expr nearly = mul_add(n, n.like(-pi[0] / 2), x);
  auto [r, low] = less_right_angles(exact_sum(nearly, n * (-pi[1] / 2)), n, pi.subspan(2));
  Expr square = r * r;
  Sum leading = exact_sum(x.like(1), square * -0.5);
  Expr sin_tail = mul_add(r * square, polynomial(square, kSin.of(x)), low * leading.high);
  Expr cos_tail = mul_add(square * square, polynomial(square, kCos.of(x)), leading.low - r * low);
  return {rounded.bits(), r + sin_tail, leading.high + cos_tail};
}

}  // namespace

Expr sin(Expr x) {
  if (x.is_wide()) {
    return unless_huge(flip_sign(quadrant_of(abs(x)).whole_sin(), x.bits()), Opcode::Sin, x);
  }
  Expr rounded = mul_add(abs(x), x.like(std::numbers::inv_pi), x.like(x.rounder()));
  Expr result = half_turn_sin(abs(x), rounded - x.rounder());
  return unless_huge(flip_sign(result, as_sign(rounded.bits(), 0) ^ x.bits()), Opcode::Sin, x);
}

// For F32, cos(x) is (-1)^n * sin(x - (n - 1/2) * pi).
Expr cos(Expr x) {
  if (x.is_wide()) return unless_huge(quadrant_of(abs(x)).whole_cos(), Opcode::Cos, x);
  Expr rounded = mul_add(abs(x), x.like(std::numbers::inv_pi), x.like(0.5)) + x.rounder();
  Expr result = half_turn_sin(abs(x), rounded - x.rounder() - 0.5);
  return unless_huge(flip_sign(result, as_sign(rounded.bits(), 0)), Opcode::Cos, x);
}

Expr tan(Expr x) {
  Quadrant angle = quadrant_of(abs(x));
  Expr is_odd = angle.is_odd();
  Expr ratio = select(is_odd, angle.cos, angle.sin) / select(is_odd, -angle.sin, angle.cos);
  return unless_huge(flip_sign(ratio, x.bits()), Opcode::Tan, x);
}

// The nearest axis or diagonal, plus or minus an angle whose tangent is at most a half.
Expr atan2(Expr y, Expr x) {
  Expr zero = x.like(0), is_steep = abs(x) < abs(y), is_left = x.bits() < 0;
  Expr shorter = select(is_steep, abs(x), abs(y)), longer = select(is_steep, abs(y), abs(x));
  Expr is_diagonal = (longer * 0.5 <= shorter) & (zero < shorter);
  Expr shrink = select(longer < 1, x.like(1), x.like(0.5));  // So that the sum cannot overflow.
  Expr rise = select(is_diagonal, (shorter - longer) * shrink, shorter);
  Expr run = select(is_diagonal, mul_add(shorter, shrink, longer * shrink), longer);
  Expr slope = select(equal(shorter, longer), zero, rise / run);
  Expr t = select(is_steep ^ is_left, -slope, slope), square = t * t;

  Expr in_octant = select(is_diagonal, x.like(1), zero);
  Expr in_quadrant = select(is_steep, x.like(2) - in_octant, in_octant);
  Expr eighths = select(is_left, x.like(4) - in_quadrant, in_quadrant);
  Numbers pi = kPiParts.of(x);
  Expr tail =
      mul_add(t * square, polynomial(square, kAtan.of(x)), eighths * ((pi[1] + pi[2] + pi[3]) / 4));
  Sum leading = exact_sum(eighths * (pi[0] / 4), t);
  return flip_sign(leading.high + (leading.low + tail), y.bits());
}

}  // namespace kermes::schedule::maths
