#include "expand/special/elementary.h"

#include <cmath>
#include <numbers>

#include "ir/complex.h"

namespace kermes::expand::special {

using ir::Opcode;
using ir::Term;

namespace {

// Beside this, 1 is lost even in f64; and below it, squares are finite even in f32.
constexpr double kHuge = 0x1p60;

bool is_complex(Term x) { return ir::is_complex(x.element()); }
Term atan2(Term y, Term x) { return y.apply(Opcode::Atan2, x); }
Term log1p(Term x) { return x.apply(Opcode::Log1p); }

// i conj(z). It turns an odd function into its hyperbolic namesake, and negates no zero.
Term mirror(Term z) { return complex(imag(z), real(z)); }

// asinh(x) for an x that is not negative.
Term positive_asinh(Term x) { return log1p(x + x * x / (1 + sqrt(1 + x * x))); }

// asin(z) is atan2(re z, adjacent) + i height, in the upper half plane. The method is from Kahan,
// "Branch cuts for complex elementary functions": no sum in it cancels.
struct Arcsine {
  Term adjacent, height;
};

Arcsine arcsine(Term z) {
  Term x = abs(real(z)), y = abs(imag(z));
  Term below = sqrt(complex(1 - x, y)), above = sqrt(complex(1 + x, y));
  Term adjacent = real(below) * real(above) + imag(below) * imag(above);
  Term height = positive_asinh(real(below) * imag(above) + imag(below) * real(above));
  Term is_huge = (x > kHuge) | (y > kHuge);
  return {is_huge.select(y, adjacent), is_huge.select(real(log(z)) + std::numbers::ln2, height)};
}

// A quarter of log(|1 + z|^2 / |1 - z|^2), and half the angle of (1 + z) conj(1 - z).
Term complex_atanh(Term z) {
  Term x = abs(real(z)), y = abs(imag(z)), gap = 1 - x;
  Term re = log1p(4 * x / (gap * gap + y * y)) * 0.25;
  Term im = atan2(2 * y, gap * (1 + x) - y * y) * 0.5;
  re = ((gap == 0) & (y < 1 / kHuge)).select((std::numbers::ln2 - log(y)) * 0.5, re);

  Term is_huge = (x > kHuge) | (y > kHuge), half_size = abs(complex(x * 0.5, y * 0.5));
  Term reciprocal = (half_size == INFINITY).select(x.like(0), x * 0.25 / half_size / half_size);
  re = is_huge.select(reciprocal, re);
  im = (is_huge & ~is_nan(y)).select(y.like(std::numbers::pi / 2), im);
  return complex(copy_sign(re, real(z)), copy_sign(im, imag(z)));
}

// `near`, or e^x / 2 where e^-x no longer counts. That is finite for a little longer than e^x.
Term or_half_exp(Term near, Term x) {
  Term root = exp(x * 0.5);
  return (x < 80).select(near, root * 0.5 * root);
}

}  // namespace

Term asin(Term x) {
  if (!is_complex(x)) return atan2(x, sqrt((1 - x) * (1 + x)));
  auto [adjacent, height] = arcsine(x);
  return complex(atan2(real(x), adjacent), copy_sign(height, imag(x)));
}

Term acos(Term x) {
  if (!is_complex(x)) return atan2(sqrt((1 - x) * (1 + x)), x);
  auto [adjacent, height] = arcsine(x);
  return complex(atan2(adjacent, real(x)), -copy_sign(height, imag(x)));
}

Term atan(Term x) { return is_complex(x) ? mirror(complex_atanh(mirror(x))) : atan2(x, x.like(1)); }

Term sinh(Term x) {
  if (is_complex(x)) return mirror(mirror(x).apply(Opcode::Sin));
  Term less_one = abs(x).apply(Opcode::Expm1);
  return copy_sign(or_half_exp((less_one + less_one / (less_one + 1)) * 0.5, abs(x)), x);
}

Term cosh(Term x) {
  if (is_complex(x)) return complex(-imag(x), real(x)).apply(Opcode::Cos);
  Term power = exp(abs(x));
  return or_half_exp((power + 1 / power) * 0.5, abs(x));
}

Term asinh(Term x) {
  if (is_complex(x)) return mirror(asin(mirror(x)));
  Term size = abs(x);
  return copy_sign((size > kHuge).select(log(size) + std::numbers::ln2, positive_asinh(size)), x);
}

Term acosh(Term x) {
  if (!is_complex(x)) {
    Term near = log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1));
    return (x > kHuge).select(log(x) + std::numbers::ln2, near);
  }
  auto [adjacent, height] = arcsine(x);
  return complex(height, copy_sign(atan2(adjacent, real(x)), imag(x)));
}

Term atanh(Term x) {
  if (is_complex(x)) return complex_atanh(x);
  return copy_sign(log1p(2 * abs(x) / (1 - abs(x))) * 0.5, x);
}

// On a diagonal the real part is zero, even where the sum of the parts overflows.
Term square(Term x) {
  if (!is_complex(x)) return x * x;
  Term re = real(x), im = imag(x), is_diagonal = (abs(re) == abs(im)) & (abs(re) < INFINITY);
  return complex(is_diagonal.select(re.like(0), (re - im) * (re + im)), re * im * 2);
}

}  // namespace kermes::expand::special
