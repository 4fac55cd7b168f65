// sort, and the ops that keep only the first few.
#include "expand/sort_keys.h"
#include "import/captures.h"
#include "import/rules/rules.h"
#include "ir/term.h"

namespace kermes::import {
namespace {

using ir::Builder;
using ir::Term;
using ir::Value;
using ir::Values;

Values sorted(Site& site, const Values& operands, int64_t dim, ir::RegionPtr comparator,
              int64_t kept) {
  if (site.operand(0).dims()[dim] > INT32_MAX) site.unsupported("a length of 2^31 or more");
  return site.b.sort(operands, {dim, kept}, std::move(comparator));
}

Values whole_sort(Site& site) {
  int64_t rank = site.operand(0).rank(), dim = site.integer("dimension");
  site.require(dim >= -rank && dim < rank, "no such dimension");
  if (dim < 0) dim += rank;
  Captures captures(site);
  return captures.removed_from(sorted(site, captures.added_to(site.operands), dim,
                                      captures.comparator(), site.operand(0).dims()[dim]));
}

// The exact answer meets any target of recall. The inputs are followed by their initial values.
Values approx_top_k(Site& site) {
  const auto& config = site.attribute<tree::Dictionary>("mhlo.backend_config");
  const auto* dim = tree::find<int64_t>(config, "reduction_dim");
  site.require(dim && *dim >= 0 && *dim < site.operand(0).rank(), "no such dimension");
  const auto& called = site.attribute<tree::Array>("called_computations");
  const auto* name = called.size() == 1 ? get_if<std::string_view>(&called[0]->value) : nullptr;
  site.require(name, "it needs one comparator");

  Values inputs = site.operand_range(0, std::ssize(site.result_types));
  site.require(site.result_type().rank() == site.operand(0).rank(), "the ranks must agree");
  return sorted(site, inputs, *dim, site.function(*name), site.result_type().dims[*dim]);
}

// Of equal elements the earlier comes first, as the sort is stable.
Values top_k(Site& site) {
  Value x = site.operand(0);
  int64_t last = x.rank() - 1;
  site.require(last >= 0 && site.result_type().rank() == x.rank(), "it needs a last dimension");
  const auto* given =
      tree::find<int64_t>(site.op.attributes, "k");  // A composite has it elsewhere.
  int64_t k = given ? *given : site.result_type().dims[last];
  Builder b;
  Values pairs =
      b.parameters({{x.element()}, {x.element()}, {expand::kPosition}, {expand::kPosition}});
  auto key = [&](Term element) {
    return ir::is_float(x.element()) ? total_order_key(element) : element;
  };
  ir::RegionPtr greater = b.finish({key({b, pairs[0]}) > key({b, pairs[1]})});

  return sorted(site, {x, site.b.iota({expand::kPosition, x.dims()}, last)}, last, greater, k);
}

constexpr NamedRule kRules[] = {
    {"chlo.top_k", top_k}, {"sort", whole_sort}, {"@ApproxTopK", approx_top_k}};

}  // namespace

Rules sort_rules() { return kRules; }

}  // namespace kermes::import
