#include "schedule/maths.h"

#include "schedule/maths/angles.h"
#include "schedule/maths/exponentials.h"

namespace kermes::schedule {

using ir::ElementType;
using ir::Opcode;

namespace maths {
namespace {

constexpr double kErf32[] = {0.12837912F,   -0.37612322F, 0.112801455F,
                             -0.026710276F, 0.004916276F, -0.00056259235F};
constexpr double kErfcRoot32[] = {0.6297695F,    -0.41548505F,  0.00431839F,
                                  0.050841022F,  -0.003804311F, -0.0053974907F,
                                  0.0012653309F, 4.265153e-05F, -2.7711378e-05F};

// Beyond 1, the fourth root of 1 - erf(x) is tame enough for a polynomial, and saves an exp.
Expr erf(Expr x) {
  if (x.is_wide()) return x.apply(Opcode::Erf);
  Expr size = min(abs(x), 4);
  Expr near = mul_add(size, polynomial(size * size, kErf32), size);
  Expr root = polynomial(size - 1, kErfcRoot32);
  Expr square = root * root;
  Expr far = mul_add(-square, square, x.like(1));
  return flip_sign(select(size < 1, near, far), x.bits());
}

constexpr std::pair<Opcode, Expr (*)(Expr)> kUnary[] = {
    {Opcode::Exp, exp},   {Opcode::Expm1, expm1}, {Opcode::Log, log}, {Opcode::Log1p, log1p},
    {Opcode::Tanh, tanh}, {Opcode::Cbrt, cbrt},   {Opcode::Erf, erf}, {Opcode::Sin, sin},
    {Opcode::Cos, cos},   {Opcode::Tan, tan}};
constexpr std::pair<Opcode, Expr (*)(Expr, Expr)> kBinary[] = {{Opcode::Pow, pow},
                                                               {Opcode::Atan2, atan2}};

}  // namespace
}  // namespace maths

kernel::Value decay(kernel::Builder& b, kernel::Value x) { return maths::decay({b, x}).value; }

kernel::Value element_op(kernel::Builder& b, Opcode opcode, kernel::Values operands) {
  ElementType element = operands[0]->type.element;
  auto widened = [&](int i) -> maths::Expr {
    return {b, b.convert(operands[i], element == ElementType::F64 ? element : ElementType::F32)};
  };
  for (auto [expanded, expand] : maths::kUnary) {
    if (opcode == expanded) return b.convert(expand(widened(0)).value, element);
  }
  for (auto [expanded, expand] : maths::kBinary) {
    if (opcode == expanded) return b.convert(expand(widened(0), widened(1)).value, element);
  }
  return b.math(opcode, std::move(operands));
}

}  // namespace kermes::schedule
