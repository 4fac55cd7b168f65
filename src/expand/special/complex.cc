#include "expand/special/complex.h"

#include <cmath>
#include <numbers>

#include "support/error.h"

namespace kermes::expand::special {

using ir::Opcode;
using ir::Term;

namespace {

// 2 to this power is the first number that overflows.
int max_exponent(Term x) { return x.element() == ir::ElementType::F64 ? 1024 : 128; }
int precision(Term x) { return x.element() == ir::ElementType::F64 ? 53 : 24; }

Term sin(Term x) { return x.apply(Opcode::Sin); }
Term cos(Term x) { return x.apply(Opcode::Cos); }
Term is_inf(Term x) { return abs(x) == INFINITY; }
Term is_finite(Term x) { return abs(x) < INFINITY; }

Term is_inf(Parts z) { return is_inf(z.re) | is_inf(z.im); }
Term is_finite(Parts z) { return is_finite(z.re) & is_finite(z.im); }
Term is_zero(Parts z) { return (z.re == 0) & (z.im == 0); }
Term larger_part(Parts z) { return max(abs(z.re), abs(z.im)); }
Term argument(Parts z) { return z.im.apply(Opcode::Atan2, z.re); }

Parts select(Term condition, Parts yes, Parts no) {
  return {condition.select(yes.re, no.re), condition.select(yes.im, no.im)};
}

Parts operator+(Parts x, Parts y) { return {x.re + y.re, x.im + y.im}; }
Parts operator*(Parts z, Term factor) { return {z.re * factor, z.im * factor}; }
// Known to be so: such a number scales each part of the other, as in C.
bool is_real(Parts z) { return constant_value(z.im) == ir::Scalar{z.im.element()}; }

Parts operator*(Parts x, Parts y) {
  if (is_real(x)) std::swap(x, y);
  if (is_real(y)) return {x.re * y.re, x.im * y.re};
  return {x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}
Parts times_i(Parts z) { return {-z.im, z.re}; }
Parts over_i(Parts z) { return {z.im, -z.re}; }

// A power of two that brings numbers of a given size to where their squares are safe. Its exponent
// is a multiple of 6, so that its square and cube roots are exact too.
class Scale {
 public:
  explicit Scale(Term size)
      : size_(size),
        exponent_(3 * max_exponent(size) / 4),
        is_large_(size > std::exp2(exponent_ / 2)),
        is_small_(size < std::exp2(-exponent_ / 2)) {}

  Term power(double p) const {
    return choose(std::exp2(p * exponent_), 1, std::exp2(-p * exponent_));
  }
  Term log() const {
    return choose(exponent_ * std::numbers::ln2, 0, -exponent_ * std::numbers::ln2);
  }

 private:
  Term choose(double small, double usual, double large) const {
    return is_small_.select(size_.like(small),
                            is_large_.select(size_.like(large), size_.like(usual)));
  }

  Term size_;
  int exponent_;
  Term is_large_, is_small_;
};

// |z * scale|^2, which is infinite if a part is, even beside a NaN.
Term scaled_norm(Parts z, const Scale& scale) {
  auto [x, y] = z * scale.power(1);
  return is_inf(z).select(x.like(INFINITY), x * x + y * y);
}

// Smith's method, on operands moved away from both ends of the range.
Parts finite_quotient(Parts x, Parts y) {
  auto margin = [](Parts z) {
    Term size = larger_part(z);
    double lift = std::exp2(2 * precision(size)), top = std::exp2(max_exponent(size) - 2);
    return (size > top)
        .select(size.like(0.25), (size < lift / top).select(size.like(lift), size.like(1)));
  };
  Term above = margin(x), below = margin(y);
  Term is_steep = abs(y.re) < abs(y.im);
  auto [a, b] = select(is_steep, over_i(x), x) * above;
  auto [c, d] = select(is_steep, over_i(y), y) * below;
  Term slope = d / c, denominator = c + d * slope;
  return Parts{(a + b * slope) / denominator, (b - a * slope) / denominator} * (below / above);
}

// Where the formula gives only NaN, C99 recovers the zeros and infinities.
Parts operator/(Parts x, Parts y) {
  if (is_real(y)) return {x.re / y.re, x.im / y.re};
  auto direction = [](Parts z) {
    auto unit = [](Term part) { return copy_sign(is_inf(part).convert(part.element()), part); };
    return Parts{unit(z.re), unit(z.im)};
  };
  Term infinity = x.re.like(INFINITY);
  Term grows = is_inf(x) & is_finite(y), vanishes = is_finite(x) & is_inf(y);
  Parts by = select(vanishes, direction(y), y);
  Parts limit = select(grows, direction(x), x) * Parts{by.re, -by.im} *
                grows.select(infinity, infinity.like(0));
  Parts quotient = finite_quotient(x, y);
  Parts recovered =
      select(is_zero(y), x * copy_sign(infinity, y.re), select(grows | vanishes, limit, quotient));
  return select(is_nan(quotient.re) & is_nan(quotient.im), recovered, quotient);
}

Parts sqrt(Parts z) {
  Scale scale(larger_part(z));
  Term sum = abs(z.re) * scale.power(1) + ir::sqrt(scaled_norm(z, scale));
  Term major = is_inf(z).select(sum.like(INFINITY), ir::sqrt(sum * 0.5) * scale.power(-0.5));
  Term minor = (is_zero(z) | is_inf(z.im)).select(abs(z.im), abs(z.im) / (major * 2));
  Term is_left = z.re < 0;
  return {is_left.select(minor, major), copy_sign(is_left.select(major, minor), z.im)};
}

// The conjugate of the root, over |z|.
Parts rsqrt(Parts z) {
  Scale scale(larger_part(z));
  Term size = ir::sqrt(scaled_norm(z, scale)) * scale.power(-0.5), zero = size.like(0);
  auto [x, y] = sqrt(z);
  Parts result = Parts{x / size, -y / size} * scale.power(0.5);
  result.re = is_zero(z).select(size.like(INFINITY), result.re);
  return select(is_inf(z), {zero, copy_sign(zero, -z.im)}, result);
}

// A zero stays zero, whatever it is multiplied by.
Term unless_zero(Term x, Term product) { return (x == 0).select(x, product); }

Parts polar(Term size, Term angle) {
  return {size * cos(angle), unless_zero(angle, size * sin(angle))};
}

Parts cbrt(Parts z) {
  Scale scale(larger_part(z));
  Term size = ir::sqrt(scaled_norm(z, scale)).apply(Opcode::Cbrt) * scale.power(-1.0 / 3);
  return polar(size, argument(z) / 3);
}

// z * e^x * factor, where e^x alone may overflow.
Parts times_exp(Parts z, Term x, double factor = 1) {
  Term is_large = x > (max_exponent(x) - 1) * std::numbers::ln2;
  Term power = ir::exp(is_large.select(x * 0.5, x));
  Parts product = z * (power * factor) * is_large.select(power, x.like(1));
  return {unless_zero(z.re, product.re), unless_zero(z.im, product.im)};
}

Parts exp(Parts z) { return times_exp({cos(z.im), sin(z.im)}, z.re); }

// Near zero the real part is (e^x - 1) cos y + (cos y - 1).
Parts expm1(Parts z) {
  Parts power = exp(z);
  Term half = sin(z.im * 0.5);
  Term near = z.re.apply(Opcode::Expm1) * cos(z.im) - 2 * half * half;
  return {(abs(z.re) < 1).select(near, power.re - 1), power.im};
}

// x^2 as a rounded value and its exact error, by Dekker's splitting.
std::pair<Term, Term> exact_square(Term x) {
  Term spread = x * (std::exp2((precision(x) + 1) / 2) + 1);
  Term high = spread - (spread - x), low = x - high, square = x * x;
  return {square, high * high - square + 2 * high * low + low * low};
}

// start + |z|^2 as if in twice the precision, since the terms may all but cancel.
Term plus_norm(Term start, Parts z) {
  auto [x, x_error] = exact_square(z.re);
  auto [y, y_error] = exact_square(z.im);
  Term sum = start, lost = start.like(0);
  for (Term term : {max(x, y), min(x, y), x_error, y_error}) {
    Term next = sum + term, taken = next - sum;
    lost = lost + ((sum - (next - taken)) + (term - taken));
    sum = next;
  }
  return sum + lost;
}

// Near the unit circle the logarithm comes from `excess`, an accurate |z|^2 - 1.
Parts log(Parts z, Term excess) {
  Term size = larger_part(z);
  Scale scale(size);
  Term far = ir::log(scaled_norm(z, scale)) * 0.5 - scale.log();
  return {((size > 0.625) & (size < 2)).select(excess.apply(Opcode::Log1p) * 0.5, far),
          argument(z)};
}

Parts log(Parts z) { return log(z, plus_norm(z.re.like(-1), z)); }
Parts log1p(Parts z) { return log({z.re + 1, z.im}, plus_norm(z.re * 2, z)); }

// From here on, e^-|x| is lost beside e^|x| even in f64.
constexpr int kOneSided = 20;

// cosh x and sinh x.
std::pair<Term, Term> hyperbolic(Term x) {
  Term less_one = abs(x).apply(Opcode::Expm1), ratio = less_one / (less_one + 1);
  return {1 + less_one * ratio * 0.5, copy_sign((less_one + ratio) * 0.5, x)};
}

// a cosh x + i b sinh x
Parts hyperbolic_mix(Term a, Term b, Term x) {
  auto [cosh, sinh] = hyperbolic(x);
  Parts far = times_exp({a, (x < 0).select(-b, b)}, abs(x), 0.5);
  return select(abs(x) < kOneSided, {a * cosh, b * sinh}, far);
}

Parts sin(Parts z) { return hyperbolic_mix(sin(z.re), cos(z.re), z.im); }
Parts cos(Parts z) { return hyperbolic_mix(cos(z.re), -sin(z.re), z.im); }

// (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y), in which nothing cancels.
Parts tanh(Parts z) {
  auto [x, y] = z;
  auto [cosh, sinh] = hyperbolic(x);
  Term cosine = cos(y), wave = sin(y) * cosine, denominator = sinh * sinh + cosine * cosine;
  Term decay = ir::exp(-abs(x)) * 2, one = copy_sign(x.like(1), x);
  Parts far = {is_nan(wave).select(wave, one), wave * decay * decay};
  Parts finite = select(abs(x) > kOneSided, far, {sinh * cosh / denominator, wave / denominator});
  return select(is_inf(x) & ~is_finite(y), {one, x.like(0)}, finite);
}

// |x|^c e^(-d arg x) is the more accurate form, but either factor alone may leave the range.
Parts pow(Parts x, Parts y) {
  auto [c, d] = y;
  auto [log_size, angle] = log(x);
  Term stretch = unless_zero(c, c * log_size), twist = d * angle;
  double safe = max_exponent(c) * std::numbers::ln2 / 2;
  Term is_tame = (abs(stretch) < safe) & (abs(twist) < safe) & (abs(log_size) < safe);
  Term size =
      is_tame.select(modulus(x).apply(Opcode::Pow, c) * ir::exp(-twist), ir::exp(stretch - twist));
  Term zero = c.like(0);
  Parts power = select(size == 0, {zero, zero},
                       polar(size, unless_zero(angle, c * angle) + unless_zero(d, d * log_size)));
  return select(is_zero(y) | is_zero({x.re - 1, x.im}), {c.like(1), zero}, power);
}

// -i log((x + iy) / sqrt(x^2 + y^2))
Parts atan2(Parts y, Parts x) {
  Term scale = Scale(max(larger_part(x), larger_part(y))).power(1);
  Parts u = x * scale, v = y * scale;
  Parts angle = over_i(log((u + times_i(v)) / sqrt(u * u + v * v)));
  return select((x.im == 0) & (y.im == 0), {argument({x.re, y.re}), x.re.like(0)}, angle);
}

[[noreturn]] void refuse(Opcode opcode, Parts z) {
  const ir::Location& location = z.re.builder().location;
  unimplemented(opcode, ": complex operands are not supported", location ? " at " + *location : "");
}

}  // namespace

Term modulus(Parts z) {
  Scale scale(larger_part(z));
  return ir::sqrt(scaled_norm(z, scale)) * scale.power(-1);
}

Term compare(Opcode opcode, Parts x, Parts y) {
  if (opcode == Opcode::Equal) return (x.re == y.re) & (x.im == y.im);
  if (opcode == Opcode::NotEqual) return (x.re != y.re) | (x.im != y.im);
  return (x.re == y.re).select(x.im.apply(opcode, y.im), x.re < y.re);
}

Parts evaluate(Opcode opcode, Parts z) {
  switch (opcode) {
    case Opcode::Sqrt:
      return sqrt(z);
    case Opcode::Rsqrt:
      return rsqrt(z);
    case Opcode::Cbrt:
      return cbrt(z);
    case Opcode::Exp:
      return exp(z);
    case Opcode::Expm1:
      return expm1(z);
    case Opcode::Log:
      return log(z);
    case Opcode::Log1p:
      return log1p(z);
    case Opcode::Sin:
      return sin(z);
    case Opcode::Cos:
      return cos(z);
    case Opcode::Tan:
      return over_i(tanh(times_i(z)));
    case Opcode::Tanh:
      return tanh(z);
    default:
      refuse(opcode, z);
  }
}

Parts evaluate(Opcode opcode, Parts x, Parts y) {
  switch (opcode) {
    case Opcode::Mul:
      return x * y;
    case Opcode::Div:
      return x / y;
    case Opcode::Min:
      return select(compare(Opcode::Less, x, y), x, y);
    case Opcode::Max:
      return select(compare(Opcode::Less, y, x), x, y);
    case Opcode::Pow:
      return pow(x, y);
    case Opcode::Atan2:
      return atan2(x, y);
    default:
      refuse(opcode, x);
  }
}

}  // namespace kermes::expand::special
