#include "schedule/butterflies.h"

#include <cmath>
#include <numbers>

#include "ir/fourier.h"
#include "support/arithmetic.h"

namespace kermes::schedule {

using ir::Opcode;
using kernel::Value;

namespace {

struct Complex {
  Value re, im;
};
using Points = std::vector<Complex>;

// Transforms of a few points, in registers.
class Arithmetic {
 public:
  Arithmetic(kernel::Builder& b, ir::ElementType type) : b_(b), type_(type) {}

  Complex times(Complex x, Complex y) const {
    Value cross = b_.math(Opcode::Neg, {b_.math(Opcode::Mul, {x.im, y.im})});
    return {b_.mul_add(x.re, y.re, cross),
            b_.mul_add(x.re, y.im, b_.math(Opcode::Mul, {x.im, y.re}))};
  }

  Points transform(const Points& x) const { return x.size() % 2 == 0 ? by_halves(x) : by_pairs(x); }

 private:
  Complex both(Opcode opcode, Complex x, Complex y) const {
    return {b_.math(opcode, {x.re, y.re}), b_.math(opcode, {x.im, y.im})};
  }
  Complex times_minus_i(Complex x) const { return {x.im, b_.math(Opcode::Neg, {x.re})}; }
  // sum + factor * x, where a null sum is zero.
  Complex add_scaled(Complex sum, double factor, Complex x) const {
    Value f = b_.constant(type_, factor);
    if (!sum.re) return both(Opcode::Mul, {f, f}, x);
    return {b_.mul_add(f, x.re, sum.re), b_.mul_add(f, x.im, sum.im)};
  }
  static double angle(size_t turns, size_t n) { return 2 * std::numbers::pi * (turns % n) / n; }

  Points by_halves(const Points& x) const {
    size_t n = x.size();
    Points even, odd, y(n);
    for (size_t i = 0; i < n; ++i) (i % 2 == 0 ? even : odd).push_back(x[i]);
    even = transform(even);
    odd = transform(odd);
    for (size_t k = 0; k < n / 2; ++k) {
      Complex turned = odd[k];
      if (4 * k == n) {
        turned = times_minus_i(turned);
      } else if (k > 0) {
        turned = times(turned, {b_.constant(type_, std::cos(angle(k, n))),
                                b_.constant(type_, -std::sin(angle(k, n)))});
      }
      y[k] = both(Opcode::Add, even[k], turned);
      y[k + n / 2] = both(Opcode::Sub, even[k], turned);
    }
    return y;
  }

  // For an odd length: points j and n - j have one cosine, and opposite sines.
  Points by_pairs(const Points& x) const {
    size_t n = x.size();
    Points y(n, x[0]);
    for (size_t k = 1; 2 * k < n; ++k) {
      y[0] = both(Opcode::Add, y[0], both(Opcode::Add, x[k], x[n - k]));
      Complex cosines = x[0], sines{};
      for (size_t j = 1; 2 * j < n; ++j) {
        cosines = add_scaled(cosines, std::cos(angle(j * k, n)), both(Opcode::Add, x[j], x[n - j]));
        sines = add_scaled(sines, std::sin(angle(j * k, n)), both(Opcode::Sub, x[j], x[n - j]));
      }
      y[k] = both(Opcode::Add, cosines, times_minus_i(sines));
      y[n - k] = both(Opcode::Sub, cosines, times_minus_i(sines));
    }
    return y;
  }

  kernel::Builder& b_;
  ir::ElementType type_;
};

}  // namespace

Butterflies::Butterflies(kernel::Builder& b, Elements& elements, const ir::Op& op, int signals,
                         int64_t points)
    : b_(b), elements_(elements), op_(op), signals_(signals) {
  for (Buffer* buffer : {&current, &spare}) {
    *buffer = {b.shared("re", op.type().element, points * signals),
               b.shared("im", op.type().element, points * signals)};
  }
}

void Butterflies::read(const Index& offset, const Buffer& to, const Index& slot) const {
  for (int part : {0, 1}) b_.store(to[part], slot, elements_.at(op_.operands[part], offset));
}

void Butterflies::deliver(const Buffer& from, const Index& slot, const Index& offset) const {
  elements_.bind(op_, {b_.load(from[0], slot), b_.load(from[1], slot)});
  elements_.store_results(offset, op_.type().size());
}

// A pass takes one factor out of the length: it turns [radix, left, done] into [left, radix, done].
void Butterflies::transform(const ForItems& for_items) {
  Arithmetic arithmetic(b_, op_.type().element);
  for (int64_t left = op_.type().dims[1], done = 1; left > 1;) {
    int64_t radix = largest_divisor(left, ir::kMaxFourierFactor);
    left /= radix;
    for_items(left * done, [&](const Index& item, const Index& signal) {
      Points x;
      for (int64_t i = 0; i < radix; ++i) {
        Index slot = (item + i * left * done) * signals_ + signal;
        x.push_back({b_.load(current[0], slot), b_.load(current[1], slot)});
      }
      for (int64_t k = 0; Complex y : arithmetic.transform(x)) {
        if (left > 1 && k > 0) {
          Index root = item / done * (k * done * 2);
          y = arithmetic.times(
              y, {elements_.at(op_.operands[2], root), elements_.at(op_.operands[2], root + 1)});
        }
        Index slot = ((item / done * radix + k++) * done + item % done) * signals_ + signal;
        b_.store(spare[0], slot, y.re);
        b_.store(spare[1], slot, y.im);
      }
    });
    done *= radix;
    std::swap(current, spare);
  }
}

}  // namespace kermes::schedule
