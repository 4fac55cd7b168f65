// CHLO, the dialect of ops that JAX and others write above StableHLO. A portable artifact holds
// their decompositions instead, so these come from text.
#include <cmath>

#include "expand/special/elementary.h"
#include "expand/special/functions.h"
#include "import/rules/rules.h"
#include "ir/complex.h"
#include "support/text.h"

namespace kermes::import {
namespace {

using ir::Dims;
using ir::ElementType;
using ir::Opcode;
using ir::Term;
using ir::Values;

// Narrow floats are computed in f32, and rounded once.
Term widened(Site& site, int i) {
  Term x(site.b, site.operand(i));
  bool is_narrow = ir::is_float(x.element()) && ir::byte_size(x.element()) < 4;
  return is_narrow ? x.convert(ElementType::F32) : x;
}

Term widened_float(Site& site, int i) {
  site.require(ir::is_float(site.operand(i).element()), "it takes real floats");
  return widened(site, i);
}

template <Term (*kFunction)(Term)>
Values elementary(Site& site) {
  ElementType type = site.operand(0).element();
  site.require(ir::is_float(ir::real_type(type)), "it takes floats or complex numbers");
  return {kFunction(widened(site, 0)).convert(type)};
}

template <Term (*kFunction)(Term)>
Values special(Site& site) {
  return {kFunction(widened_float(site, 0)).convert(site.operand(0).element())};
}

template <Term (*kFunction)(Term, Term)>
Values special(Site& site) {
  Term x = widened_float(site, 0), y = widened_float(site, 1);
  return {kFunction(x, y).convert(site.operand(0).element())};
}

Values tan(Site& site) { return apply_rule("tan", site); }
Values erf(Site& site) { return {site.b.apply(Opcode::Erf, site.operands)}; }
Values conj(Site& site) { return {ir::conj({site.b, site.operand(0)})}; }
Values square(Site& site) { return {expand::special::square({site.b, site.operand(0)})}; }

Values is_inf(Site& site) { return {abs(widened_float(site, 0)) == INFINITY}; }
Values is_pos_inf(Site& site) { return {widened_float(site, 0) == INFINITY}; }
Values is_neg_inf(Site& site) { return {widened_float(site, 0) == -INFINITY}; }

Values constant_like(Site& site) {
  Term like(site.b, site.operand(0));
  like = like.convert(site.result_type().element);
  const auto* real = tree::find<double>(site.op.attributes, "value");
  return {real ? like.like(*real) : like.like(site.integer("value"))};
}

// Floats of one sign are in the order of their bits.
Values next_after(Site& site) {
  Term x(site.b, site.operand(0)), target(site.b, site.operand(1));
  site.require(ir::is_float(x.element()), "it takes real floats");
  if (ir::is_narrow(x.element())) site.unsupported(cat("the type ", x.element()));
  Term bits = x.bitcast(ir::signed_type(ir::byte_size(x.element())));
  Term grows = (x < target) ^ (x < 0);
  Term next = grows.select(bits + 1, bits - 1).bitcast(x.element());
  next = (x == 0).select(copy_sign(bits.like(1).bitcast(x.element()), target), next);
  return {(is_nan(x) | is_nan(target)).select(x + target, (x == target).select(target, next))};
}

// The upper half of a product of u64, from the products of their halves.
Term upper_product(Term x, Term y) {
  constexpr int64_t kLow = 0xffffffff;
  Term first = (x >> 32) * (y & kLow) + ((x & kLow) * (y & kLow) >> 32);
  Term second = (x & kLow) * (y >> 32) + (first & kLow);
  return (x >> 32) * (y >> 32) + (first >> 32) + (second >> 32);
}

Values mulhi(Site& site) {
  Term x(site.b, site.operand(0)), y(site.b, site.operand(1));
  ElementType type = x.element(), wide = ElementType::U64;
  site.require(ir::is_integer(type) && y.element() == type, "it takes integers of one type");
  if (int width = ir::bit_width(type); width < 64) {
    return {(x.convert(wide) * y.convert(wide) >> width).convert(type)};
  }
  Term upper = upper_product(x.convert(wide), y.convert(wide)).convert(type);
  if (ir::is_unsigned(type)) return {upper};
  // Read as unsigned, a negative factor is too large by 2^64.
  return {upper - (x < 0).select(y, y.like(0)) - (y < 0).select(x, x.like(0))};
}

// As in NumPy, unless the op says where the dimensions of an operand of lower rank go.
Values broadcasting(Site& site) {
  const ir::Type& result = site.result_type();
  for (ir::Value& x : site.operands) {
    if (x.dims() == result.dims) continue;
    Dims mapping = site.dims("broadcast_dimensions");
    if (mapping.empty() || x.rank() == result.rank() || x.rank() == 0) {
      mapping = ir::sequence(result.rank() - x.rank(), result.rank());
    }
    x = site.b.broadcast(x, result.dims, mapping);
  }
  std::string_view name = site.op.name.substr(site.op.name.find('_') + 1);
  bool is_chlo = name == "next_after" || name == "polygamma" || name == "zeta";
  return apply_rule(cat(is_chlo ? "chlo." : "", name), site);
}

constexpr NamedRule kRules[] = {
    {"chlo.acos", elementary<expand::special::acos>},
    {"chlo.acosh", elementary<expand::special::acosh>},
    {"chlo.asin", elementary<expand::special::asin>},
    {"chlo.asinh", elementary<expand::special::asinh>},
    {"chlo.atan", elementary<expand::special::atan>},
    {"chlo.atanh", elementary<expand::special::atanh>},
    {"chlo.bessel_i1e", special<expand::special::bessel_i1e>},
    {"chlo.broadcast_add", broadcasting},
    {"chlo.broadcast_and", broadcasting},
    {"chlo.broadcast_atan2", broadcasting},
    {"chlo.broadcast_compare", broadcasting},
    {"chlo.broadcast_complex", broadcasting},
    {"chlo.broadcast_divide", broadcasting},
    {"chlo.broadcast_maximum", broadcasting},
    {"chlo.broadcast_minimum", broadcasting},
    {"chlo.broadcast_multiply", broadcasting},
    {"chlo.broadcast_next_after", broadcasting},
    {"chlo.broadcast_or", broadcasting},
    {"chlo.broadcast_polygamma", broadcasting},
    {"chlo.broadcast_power", broadcasting},
    {"chlo.broadcast_remainder", broadcasting},
    {"chlo.broadcast_select", broadcasting},
    {"chlo.broadcast_shift_left", broadcasting},
    {"chlo.broadcast_shift_right_arithmetic", broadcasting},
    {"chlo.broadcast_shift_right_logical", broadcasting},
    {"chlo.broadcast_subtract", broadcasting},
    {"chlo.broadcast_xor", broadcasting},
    {"chlo.broadcast_zeta", broadcasting},
    {"chlo.conj", conj},
    {"chlo.constant", constant},
    {"chlo.constant_like", constant_like},
    {"chlo.cosh", elementary<expand::special::cosh>},
    {"chlo.digamma", special<expand::special::digamma>},
    {"chlo.erf", erf},
    {"chlo.erf_inv", special<expand::special::erf_inv>},
    {"chlo.erfc", special<expand::special::erfc>},
    {"chlo.is_inf", is_inf},
    {"chlo.is_neg_inf", is_neg_inf},
    {"chlo.is_pos_inf", is_pos_inf},
    {"chlo.lgamma", special<expand::special::lgamma>},
    {"chlo.mulhi", mulhi},
    {"chlo.next_after", next_after},
    {"chlo.polygamma", special<expand::special::polygamma>},
    {"chlo.sinh", elementary<expand::special::sinh>},
    {"chlo.square", square},
    {"chlo.tan", tan},
    {"chlo.zeta", special<expand::special::zeta>},
};

}  // namespace

Rules chlo_rules() { return kRules; }

}  // namespace kermes::import
