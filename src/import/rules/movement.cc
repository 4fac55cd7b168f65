// Ops that make tensors, or rearrange them.
#include "import/rules/rules.h"

namespace kermes::import {
namespace {

using ir::Dims;
using ir::Values;

Values iota(Site& site) {
  return {site.b.iota(site.result_type(), site.integer("iota_dimension"))};
}

// Scalars stay as they are, since a combiner may hold no views.
Values broadcast_in_dim(Site& site) {
  ir::Value x = site.operand(0);
  if (site.result_type().rank() == 0) return {x};
  return {site.b.broadcast(x, site.result_type().dims, site.dims("broadcast_dimensions"))};
}

Values broadcast(Site& site) {
  ir::Value x = site.operand(0);
  Dims dims = ir::joined(site.dims("broadcast_sizes"), x.dims());
  int64_t rank = std::ssize(dims);
  return {rank == 0 ? x : site.b.broadcast(x, dims, ir::sequence(rank - x.rank(), rank))};
}

Values reshape(Site& site) { return {site.b.reshape(site.operand(0), site.result_type().dims)}; }

Values transpose(Site& site) {
  return {site.b.transpose(site.operand(0), site.dims("permutation"))};
}

Values reverse(Site& site) { return {site.b.reverse(site.operand(0), site.dims("dimensions"))}; }

Values slice(Site& site) {
  return {site.b.slice(site.operand(0), site.dims("start_indices"), site.dims("limit_indices"),
                       site.dims("strides"))};
}

Values pad(Site& site) {
  return {site.b.pad(site.operand(0), site.operand(1),
                     {site.dims("edge_padding_low"), site.dims("edge_padding_high"),
                      site.dims("interior_padding")})};
}

Values concatenate(Site& site) {
  return {site.b.concatenate(site.operands, site.integer("dimension"))};
}

Values dynamic_slice(Site& site) {
  Values starts = site.operand_range(1, site.operands.size());
  return {site.b.dynamic_slice(site.operand(0), starts, site.dims("slice_sizes"))};
}

Values dynamic_update_slice(Site& site) {
  Values starts = site.operand_range(2, site.operands.size());
  return {site.b.update(site.operand(0), site.operand(1), starts)};
}

constexpr NamedRule kRules[] = {
    {"broadcast", broadcast},
    {"broadcast_in_dim", broadcast_in_dim},
    {"concatenate", concatenate},
    {"constant", constant},
    {"dynamic_slice", dynamic_slice},
    {"dynamic_update_slice", dynamic_update_slice},
    {"iota", iota},
    {"pad", pad},
    {"reshape", reshape},
    {"reverse", reverse},
    {"slice", slice},
    {"transpose", transpose},
};

}  // namespace

Values constant(Site& site) {
  const auto& value = site.attribute<tree::Tensor>("value");
  const auto& [element, dims] = value.type;
  if (!value.is_splat()) return {site.b.literal(value.type, value.data)};
  // A Constant is real, so any other complex number is made of two.
  tree::Tensor parts{{ir::real_type(element), {2}}, value.data};
  if (!ir::is_complex(element) || parts[1].bits == 0) return {site.b.constant(value[0], dims)};
  return {site.b.apply(ir::Opcode::Complex,
                       {site.b.constant(parts[0], dims), site.b.constant(parts[1], dims)})};
}

Rules movement_rules() { return kRules; }

}  // namespace kermes::import
