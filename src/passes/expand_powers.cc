#include "passes/expand_powers.h"

#include <cmath>

#include "ir/rewrite.h"
#include "ir/term.h"

namespace kermes::passes {

using namespace ir;

namespace {

constexpr double kMaxExponent = 6;  // No such power of an f32 leaves the range of f64.

double exponent_of(const Op& op) { return constant_value(op.operands[1])->as_double(); }

Value expanded(Term x, double exponent) {
  auto whole = static_cast<int>(std::abs(exponent));
  bool has_root = whole != std::abs(exponent);
  // Unlike a square root, such a power takes no sign from zero or infinity.
  if (has_root) x = ((x == 0) | (x == -INFINITY)).select(x.apply(Opcode::Abs), x);
  Term wide = x.convert(ElementType::F64);
  Term power = has_root ? wide.apply(Opcode::Sqrt) : wide;
  for (int i = has_root ? 0 : 1; i < whole; ++i) power = power * wide;
  return (exponent < 0 ? power.like(1) / power : power).convert(ElementType::F32);
}

}  // namespace

bool is_simple_power(const Op& op) {
  if (op.opcode != Opcode::Pow || op.type().element != ElementType::F32 ||
      !op.operands[1].is(Opcode::Constant)) {
    return false;
  }
  double halves = 2 * std::abs(exponent_of(op));
  return halves > 0 && halves <= 2 * kMaxExponent && halves == std::floor(halves);
}

RegionPtr expand_powers(const Region& region) {
  return rewrite_nested(region, [](Builder& b, Op op) {
    return is_simple_power(op) ? Values{expanded({b, op.operands[0]}, exponent_of(op))}
                               : keep(b, std::move(op));
  });
}

}  // namespace kermes::passes
