// Ops that take as operands what their static namesakes have as attributes. Each becomes its
// namesake, with those operands worked out on import, unless its result has bounded sizes.
#include "import/bounded/rules.h"
#include "import/known_integers.h"
#include "import/rules/rules.h"
#include "support/text.h"

namespace kermes::import {
namespace {

using bounded::Sizes;
using ir::Dims;
using ir::Value;
using ir::Values;

Dims known_list(Site& site, int operand, std::string_view name) {
  std::optional<Dims> list = known_integers(site.operand(operand));
  if (!list) site.unsupported(cat("taking ", name, " from a value that is known only at run time"));
  return *list;
}

// Makes attributes of the operands from `first` on.
Values as_static(Site& site, std::string_view op, int first,
                 std::initializer_list<std::string_view> attributes) {
  for (std::string_view name : attributes) site.set_dims(name, known_list(site, first++, name));
  return apply_rule(op, site);
}

const Dims& bounded_dims(const Site& site) {
  site.require(site.op.results.size() == 1, "it has one result");
  return site.op.results[0].type->bounded;
}

// The result's type tells the rest of the shape, so that need not be known otherwise.
Sizes sizes_from_shape(Site& site, int operand) {
  Value shape = site.operand(operand);
  const Dims& dims = site.result_type().dims;
  Sizes sizes(dims.size());
  for (int64_t dim : bounded_dims(site)) {
    Value size = site.b.reshape(site.b.slice(shape, {dim}, {dim + 1}), {});
    sizes[dim] = bounded::fitted({site.b, size}, dims[dim]);
  }
  if (std::optional<Dims> known = known_integers(shape); known && bounded_dims(site).empty()) {
    site.require(*known == dims, "the shape must be the result's");
  }
  return sizes;
}

Values with_shape(Site& site, std::string_view op, int operand) {
  Sizes sizes = sizes_from_shape(site, operand);
  Values results = apply_rule(op, site);
  site.require_results(results);
  return {bounded::with_sizes(site.b, results[0], sizes)};
}

// A run-time size of 1 grows too.
Values broadcast_in_dim(Site& site) {
  Sizes sizes = bounded::sizes_of(site.operand(0));
  Value& x = site.operands[0] = bounded::stored(site.operand(0));
  for (int64_t dim = 0; dim < x.rank(); ++dim) {
    if (sizes[dim]) x = bounded::edge_padded(site.b, x, dim, sizes[dim]);
  }
  return with_shape(site, "broadcast_in_dim", 1);
}

Values iota(Site& site) { return with_shape(site, "iota", 0); }

Values reshape_to(Site& site, const Sizes& sizes) {
  Value x = site.operand(0);
  if (!bounded::has_sizes(x) && bounded_dims(site).empty()) return apply_rule("reshape", site);
  Value result = bounded::reshaped(site.b, bounded::stored(x), bounded::sizes_of(x),
                                   site.result_type().dims, sizes);
  return {bounded::with_sizes(site.b, result, sizes)};
}

Values reshape(Site& site) { return reshape_to(site, sizes_from_shape(site, 1)); }

// HLO's dynamic reshape has an operand for each size.
Values hlo_reshape(Site& site) {
  Sizes sizes(site.result_type().rank());
  for (int64_t dim : bounded_dims(site)) {
    site.require(site.operand(1 + dim).rank() == 0, "a size must be a scalar");
    sizes[dim] = bounded::fitted({site.b, site.operand(1 + dim)}, site.result_type().dims[dim]);
  }
  return reshape_to(site, sizes);
}

Values convolution(Site& site) { return as_static(site, "convolution", 2, {"padding"}); }
Values gather(Site& site) { return as_static(site, "gather", 2, {"slice_sizes"}); }

Values pad(Site& site) {
  return as_static(site, "pad", 2, {"edge_padding_low", "edge_padding_high", "interior_padding"});
}

// The start need not be known on import: the result's shape and the strides give the extent.
Values slice(Site& site) {
  Value x = site.operand(0), starts = site.operand(1);
  if (known_integers(starts) && known_integers(site.operand(2))) {
    return as_static(site, "slice", 1, {"start_indices", "limit_indices", "strides"});
  }
  if (!bounded_dims(site).empty()) site.unsupported("a length that is known only at run time");
  Dims strides = known_list(site, 3, "strides"), extents = site.result_type().dims;
  site.require(std::ssize(strides) == x.rank() && std::ssize(extents) == x.rank(),
               "the ranks must agree");
  Values offsets;
  for (int64_t dim = 0; dim < x.rank(); ++dim) {
    int64_t steps = extents[dim] - 1;
    site.require(strides[dim] > 0 && steps <= x.dims()[dim] / strides[dim], "the slice must fit");
    if (steps > 0) extents[dim] = steps * strides[dim] + 1;
    offsets.push_back(site.b.reshape(site.b.slice(starts, {dim}, {dim + 1}), {}));
  }
  return {
      site.b.slice(site.b.dynamic_slice(x, offsets, extents), Dims(x.rank()), extents, strides)};
}

Values get_dimension_size(Site& site) {
  Value x = site.operand(0);
  int64_t dim = site.dimension("dimension", x.rank());
  Value size = bounded::sizes_of(x)[dim];
  if (size) return {site.b.convert(size, ir::ElementType::I32)};
  return {site.b.constant(ir::Scalar::of_integer(ir::ElementType::I32, x.dims()[dim]))};
}

// A size beyond the bound counts as the bound. The result's type may already have the new size.
Values set_dimension_size(Site& site) {
  Value x = bounded::stored(site.operand(0)), size = site.operand(1);
  int64_t dim = site.dimension("dimension", x.rank());
  site.require(size.rank() == 0 && ir::is_integer(size.element()), "the size must be a count");
  Sizes sizes = bounded::sizes_of(site.operand(0));
  sizes[dim] = bounded::fitted({site.b, size}, x.dims()[dim]);
  if (x.dims() != site.result_type().dims) {
    Dims limits = x.dims();
    limits[dim] = known_list(site, 1, "the size")[0];
    if (limits != site.result_type().dims) site.unsupported("a size other than the result's");
    x = site.b.slice(x, Dims(x.rank()), limits);
  }
  return {bounded::with_sizes(site.b, x, sizes)};
}

constexpr NamedRule kRules[] = {
    {"dynamic_broadcast_in_dim", broadcast_in_dim},
    {"dynamic_conv", convolution},
    {"dynamic_gather", gather},
    {"dynamic_iota", iota},
    {"dynamic_pad", pad},
    {"dynamic_reshape", reshape},
    {"get_dimension_size", get_dimension_size},
    {"hlo.dynamic_reshape", hlo_reshape},
    {"real_dynamic_slice", slice},
    {"set_dimension_size", set_dimension_size},
};

}  // namespace

Rules dynamic_rules() { return kRules; }

}  // namespace kermes::import
