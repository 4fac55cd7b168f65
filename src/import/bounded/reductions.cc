// Reductions, products and sorts of tensors of run-time sizes.
#include "import/bounded/rules.h"
#include "import/captures.h"
#include "ir/rewrite.h"

namespace kermes::import::bounded {
namespace {

using ir::Dims;
using ir::ElementType;
using ir::Term;
using ir::Value;
using ir::Values;

// A plain sum, and its kin, may start from any value, which must then count only once.
Value neutral(const Site& site, size_t input) {
  Value init = site.operand(site.result_types.size() + input);
  if (!site.captures().empty()) return init;
  std::optional<ir::Opcode> opcode = ir::binary_opcode(*site.scalar_region(0));
  auto identity = opcode ? ir::identity_of(*opcode, init.element()) : std::nullopt;
  return identity ? site.b.constant(*identity) : init;
}

Values reduce(SizedSite& op) {
  size_t count = op.site.result_types.size();
  Dims dims = op.site.dims("dimensions");
  Sizes sizes = op.unify_all(0, count);
  for (size_t i = 0; i < count; ++i) op.mask(i, op.only(0, dims), neutral(op.site, i));
  return op.finish(ir::pick(sizes, ir::complement(dims, std::ssize(sizes))));
}

// Both factors are masked, since zero times an infinity is not zero.
Values dot_general(SizedSite& op) {
  auto unify = [&](const Dims& lhs, const Dims& rhs) {
    op.site.require(lhs.size() == rhs.size(), "dimensions must be in pairs");
    Sizes sizes;
    for (size_t i = 0; i < lhs.size(); ++i) sizes.push_back(op.unify(0, lhs[i], 1, rhs[i]));
    return sizes;
  };
  const Dims batch[] = {op.site.dims("lhs_batching_dimensions"),
                        op.site.dims("rhs_batching_dimensions")};
  const Dims summed[] = {op.site.dims("lhs_contracting_dimensions"),
                         op.site.dims("rhs_contracting_dimensions")};
  Sizes sizes = unify(batch[0], batch[1]);
  unify(summed[0], summed[1]);
  for (size_t i : {0, 1}) {
    Value x = op.site.operand(i);
    op.mask(i, op.only(i, summed[i]), op.b.constant({x.element()}));
    Dims free = ir::complement(ir::joined(batch[i], summed[i]), x.rank());
    sizes = ir::joined(sizes, ir::pick(op.sizes[i], free));
  }
  return op.finish(sizes);
}

// Takes one more pair, which tell whether each side is an element. Padding comes after those.
ir::RegionPtr padding_last(const ir::Region& comparator) {
  ir::Builder b;
  Values pairs = b.parameters(ir::types_of(comparator.parameters));
  Term first(b, b.parameter({ElementType::Bool})), second(b, b.parameter({ElementType::Bool}));
  Term precedes(b, ir::inline_region(b, comparator, pairs)[0]);
  return b.finish({first & (precedes | ~second)});
}

Values sort(SizedSite& op) {
  Sizes sizes = op.unify_all(0, op.sizes.size());
  Dims dims = op.site.operand(0).dims();
  int64_t dim = op.site.integer("dimension");
  if (dim < 0) dim += std::ssize(dims);
  if (!sizes[dim]) return op.finish(sizes);
  Captures captures(op.site);
  Values operands = captures.added_to(op.site.operands);
  operands.push_back(is_within(op.b, dims, op.only(0, {dim})));
  Values sorted = op.b.sort(operands, {dim, dims[dim]}, padding_last(*captures.comparator()));
  sorted.resize(op.sizes.size());
  return op.finish(sorted, sizes);
}

// The padding becomes the least value there is, and loses ties since it comes later.
Values top_k(SizedSite& op) {
  Sizes sizes = op.sizes[0];
  int64_t last = std::ssize(sizes) - 1;
  if (!sizes[last]) return op.finish(sizes);
  ElementType type = op.site.operand(0).element();
  if (ir::is_narrow(type) && ir::is_float(type)) op.refuse(0, last, "narrow floats");
  ir::Scalar negative_nan{type, UINT64_MAX >> (64 - 8 * ir::byte_size(ir::real_type(type)))};
  op.mask(0, op.only(0, {last}),
          op.b.constant(ir::is_float(type) ? negative_nan : ir::Scalar::lowest(type)));
  sizes[last] = fitted(op.extent(0, last), op.site.result_type().dims[last]);
  return op.finish(sizes);
}

constexpr NamedSizedRule kRules[] = {
    {"chlo.top_k", top_k}, {"dot_general", dot_general}, {"reduce", reduce}, {"sort", sort}};

}  // namespace

SizedRules reduction_rules() { return kRules; }

}  // namespace kermes::import::bounded
