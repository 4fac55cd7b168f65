// Element-wise ops.
#include <cmath>

#include "import/captures.h"
#include "import/rules/rules.h"
#include "ir/complex.h"
#include "ir/rewrite.h"
#include "ir/term.h"

namespace kermes::import {
namespace {

using ir::ElementType;
using ir::Opcode;
using ir::Term;
using ir::Values;

Term term(Site& site, int i) { return {site.b, site.operand(i)}; }

// Narrow floats lack zeros, infinities or a sign in the usual place. An f32 holds them all.
Term regular(Term x) {
  return ir::is_narrow(x.element()) && ir::is_float(x.element()) ? x.convert(ElementType::F32) : x;
}

// On Bool, sums and extremes are logic.
template <Opcode kOpcode, Opcode kOnBool = kOpcode>
Values core(Site& site) {
  bool is_bool = site.operand(0).element() == ElementType::Bool;
  return {site.b.apply(is_bool ? kOnBool : kOpcode, site.operands)};
}

Values convert(Site& site) { return {term(site, 0).convert(site.result_type().element)}; }

Values select(Site& site) {
  return {term(site, 0).broadcast(site.operand(1).dims()).select(term(site, 1), term(site, 2))};
}

Values clamp(Site& site) {
  Term x = term(site, 1);
  bool is_bool = x.type().element == ElementType::Bool;
  Term raised = x.apply(is_bool ? Opcode::Or : Opcode::Max, term(site, 0).broadcast(x.type().dims));
  return {
      raised.apply(is_bool ? Opcode::And : Opcode::Min, term(site, 2).broadcast(x.type().dims))};
}

// z / |z|, from a multiple of z whose modulus is neither infinite nor denormal.
Term direction(Term z) {
  Term size = max(abs(ir::real(z)), abs(ir::imag(z)));
  Term scale = (size > 1).select(size.like(0.5), size.like(0x1p60));
  Term x = ir::real(z) * scale, y = ir::imag(z) * scale, modulus = abs(ir::complex(x, y));
  return (size == 0).select(z, ir::complex(x / modulus, y / modulus));
}

// NaN and both zeros are their own sign.
Values sign(Site& site) {
  Term x = regular(term(site, 0));
  if (ir::is_complex(x.element())) return {direction(x)};
  Term unless_positive = (x < 0).select(x.like(-1), x);
  return {(x.like(0) < x).select(x.like(1), unless_positive).convert(site.operand(0).element())};
}

Values is_finite(Site& site) {
  site.require(ir::is_float(site.operand(0).element()), "it takes floats");
  return {abs(regular(term(site, 0))) < INFINITY};
}

// Where the exponential overflows, the quotient is zero. Narrow floats are rounded only once.
Values logistic(Site& site) {
  ElementType type = site.operand(0).element();
  Term x = term(site, 0).convert(ir::byte_size(type) <= 2 ? ElementType::F32 : type);
  Term denominator = x.apply(Opcode::Neg).apply(Opcode::Exp) + 1;
  return {(x.like(1) / denominator).convert(type)};
}

Values exp2(Site& site) { return {term(site, 0).like(2).apply(Opcode::Pow, term(site, 0))}; }

Values log2(Site& site) {
  ElementType type = site.operand(0).element();
  Term x = term(site, 0).convert(ir::byte_size(type) <= 2 ? ElementType::F32 : type);
  return {(x.apply(Opcode::Log) / x.like(M_LN2)).convert(type)};
}

// The product is exact in f64. An inexact sum is rounded to odd, so that the rounding to the
// result's type is the only one that shows.
Values fma(Site& site) {
  ElementType type = site.operand(0).element();
  site.require(ir::is_float(type), "it takes floats");
  if (type == ElementType::F64) site.unsupported("f64");
  auto wide = [&](int i) { return term(site, i).convert(ElementType::F64); };
  Term product = wide(0) * wide(1), addend = wide(2), sum = product + addend;
  Term added = sum - product, error = (product - (sum - added)) + (addend - added);
  Term bits = sum.bitcast(ElementType::I64);
  Term truncated = ((error < 0) == (sum < 0)).select(bits, bits - 1);
  return {(abs(error) > 0).select((truncated | 1).bitcast(ElementType::F64), sum).convert(type)};
}

Values power(Site& site) {
  ElementType type = site.operand(0).element();
  if (!ir::is_integer(type)) return core<Opcode::Pow>(site);
  Term base = term(site, 0), exponent = term(site, 1);
  Term result = base.like(1), square = base;
  for (int bit = 0; bit < ir::bit_width(type) - ir::is_signed(type); ++bit) {
    Term is_clear = (exponent & int64_t(uint64_t{1} << bit)) == 0;
    result = is_clear.select(result, result * square);
    square = square * square;
  }
  if (ir::is_unsigned(type)) return {result};
  // A negative power truncates to zero, but for 1 and -1, where only its parity counts.
  Term is_fraction = base.apply(Opcode::Abs) != 1;
  return {(is_fraction & (exponent < 0)).select(base.like(0), result)};
}

Values compare(Site& site) {
  Term x = term(site, 0), y = term(site, 1);
  if (ir::is_float(x.type().element) && site.text("compare_type") == "TOTALORDER") {
    x = total_order_key(x);
    y = total_order_key(y);
  }
  std::string_view direction = site.text("comparison_direction");
  if (direction == "EQ") return {x == y};
  if (direction == "NE") return {x != y};
  if (direction == "LT") return {x < y};
  if (direction == "LE") return {x <= y};
  if (direction == "GT") return {y < x};
  site.require(direction == "GE", "no such comparison");
  return {y <= x};
}

Values real(Site& site) { return {ir::real(term(site, 0))}; }
Values imag(Site& site) { return {ir::imag(term(site, 0))}; }

Values complex(Site& site) {
  site.require(ir::byte_size(site.operand(0).element()) >= 4, "the parts must be f32 or f64");
  return core<Opcode::Complex>(site);
}

Values map(Site& site) {
  Captures captures(site);
  ir::RegionPtr function = captures.function();
  Values operands = captures.added_to(site.operands);
  std::vector<ir::Type> expected = ir::types_of(function->parameters);
  for (ir::Type& type : expected) type.dims = site.operand(0).dims();
  site.require(ir::types_of(operands) == expected,
               "the operands must have one shape, and the types that the region takes");
  return ir::map_scalars(site.b, *function, operands);
}

constexpr NamedRule kRules[] = {
    {"abs", core<Opcode::Abs>},
    {"add", core<Opcode::Add, Opcode::Or>},
    {"and", core<Opcode::And>},
    {"atan2", core<Opcode::Atan2>},
    {"cbrt", core<Opcode::Cbrt>},
    {"ceil", core<Opcode::Ceil>},
    {"clamp", clamp},
    {"compare", compare},
    {"complex", complex},
    {"convert", convert},
    {"cosine", core<Opcode::Cos>},
    {"count_leading_zeros", core<Opcode::LeadingZeros>},
    {"divide", core<Opcode::Div>},
    {"exp2", exp2},
    {"exponential", core<Opcode::Exp>},
    {"exponential_minus_one", core<Opcode::Expm1>},
    {"floor", core<Opcode::Floor>},
    {"fma", fma},
    {"@kermes.fma", fma},
    {"imag", imag},
    {"is_finite", is_finite},
    {"log", core<Opcode::Log>},
    {"log2", log2},
    {"log_plus_one", core<Opcode::Log1p>},
    {"logistic", logistic},
    {"map", map},
    {"maximum", core<Opcode::Max, Opcode::Or>},
    {"minimum", core<Opcode::Min, Opcode::And>},
    {"multiply", core<Opcode::Mul, Opcode::And>},
    {"negate", core<Opcode::Neg>},
    {"not", core<Opcode::Not>},
    {"or", core<Opcode::Or>},
    {"popcnt", core<Opcode::Popcount>},
    {"power", power},
    {"real", real},
    {"remainder", core<Opcode::Rem>},
    {"round_nearest_afz", core<Opcode::RoundAway>},
    {"round_nearest_even", core<Opcode::RoundEven>},
    {"rsqrt", core<Opcode::Rsqrt>},
    {"select", select},
    {"shift_left", core<Opcode::ShiftLeft>},
    {"shift_right_arithmetic", core<Opcode::ShiftRightSigned>},
    {"shift_right_logical", core<Opcode::ShiftRight>},
    {"sign", sign},
    {"sine", core<Opcode::Sin>},
    {"sqrt", core<Opcode::Sqrt>},
    {"subtract", core<Opcode::Sub>},
    {"tan", core<Opcode::Tan>},
    {"tanh", core<Opcode::Tanh>},
    {"uniform_dequantize", convert},
    {"uniform_quantize", convert},
    {"xor", core<Opcode::Xor>},
};

}  // namespace

Term total_order_key(Term x) {
  x = regular(x);
  int bytes = ir::byte_size(x.type().element);
  Term bits = x.bitcast(ir::signed_type(bytes));
  return bits ^ (bits.apply(Opcode::ShiftRightSigned, bits.like(8 * bytes - 1)) >> 1);
}

Rules arithmetic_rules() { return kRules; }

}  // namespace kermes::import
