#include "import/bounded/rules.h"

#include <algorithm>

#include "support/text.h"

namespace kermes::import::bounded {
namespace {

using ir::Value;
using ir::Values;

// Their ordinary rules hand values on as they are, or know of sizes themselves.
constexpr std::string_view kAware[] = {
    "@LayoutConstraint",
    "@SetBound",
    "@Sharding",
    "all_reduce",
    "builtin.unrealized_conversion_cast",
    "call",
    "case",
    "composite",
    "dynamic_broadcast_in_dim",
    "dynamic_reshape",
    "get_dimension_size",
    "get_tuple_element",
    "hlo.dynamic_reshape",
    "if",
    "set_dimension_size",
    "tuple",
    "while",
};

SizedRule find_rule(std::string_view name) {
  for (SizedRules subject : {elementwise_rules(), movement_rules(), reshape_rules(),
                             indexing_rules(), reduction_rules(), window_rules()}) {
    auto found = std::ranges::find(subject, name, &NamedSizedRule::first);
    if (found != subject.end()) return found->second;
  }
  return nullptr;
}

bool is_plain(tree::Value value) { return !value.type->quantization; }

}  // namespace

Value SizedSite::size(size_t operand, int64_t dim) const {
  site.require(operand < sizes.size() && dim >= 0 && dim < std::ssize(sizes[operand]),
               "no such dimension");
  return sizes[operand][dim];
}

ir::Term SizedSite::extent(size_t operand, int64_t dim) const {
  Value known = size(operand, dim);
  return size_or_bound(b, known, site.operand(operand).dims()[dim]);
}

Sizes SizedSite::only(size_t operand, const ir::Dims& dims) const {
  Sizes chosen(sizes[operand].size());
  for (int64_t dim : dims) chosen[dim] = size(operand, dim);
  return chosen;
}

bool SizedSite::is_declared(int64_t dim) const {
  return ir::contains(site.op.results[0].type->bounded, dim);
}

Value SizedSite::unify(size_t first, int64_t first_dim, size_t second, int64_t second_dim) {
  Value one = size(first, first_dim), other = size(second, second_dim);
  return sizes[first][first_dim] = sizes[second][second_dim] = one ? one : other;
}

Sizes SizedSite::unify_all(size_t begin, size_t end) {
  for (size_t i = begin + 1; i < end; ++i) {
    for (int64_t dim = 0; dim < std::ssize(sizes[begin]); ++dim) unify(begin, dim, i, dim);
  }
  return sizes[begin];
}

void SizedSite::mask(size_t operand, const Sizes& by, Value fill) {
  Value& x = site.operands[operand];
  x = masked(b, x, by, b.convert(fill, x.element()));
}

void SizedSite::refuse(size_t operand, int64_t dim, std::string_view role) const {
  if (size(operand, dim)) site.unsupported(cat("a run-time size for ", role));
}

Values SizedSite::finish(Values results, const Sizes& result_sizes) const {
  for (Value& x : results) {
    site.require(x.rank() == std::ssize(result_sizes), "a result has the wrong rank");
    x = with_sizes(b, x, result_sizes);
  }
  return results;
}

Values apply_sized(Rule ordinary, Site& site) {
  const tree::Op& op = site.op;
  std::string name =
      op.name == "custom_call" ? cat('@', site.text("call_target_name")) : cat(op.name);
  if (std::ranges::count(kAware, name) || name.starts_with("sdy.")) return ordinary(site);
  SizedRule rule = find_rule(name);
  if (!rule) {
    site.unsupported(name == op.name ? "an operand with a run-time size"
                                     : cat("a run-time size for ", name.substr(1)));
  }
  if (!std::ranges::all_of(op.operands, is_plain) || !std::ranges::all_of(op.results, is_plain)) {
    site.unsupported("a quantised tensor with a run-time size");
  }
  SizedSite sized{site, site.b, {}, ordinary};
  for (Value& x : site.operands) {
    sized.sizes.push_back(sizes_of(x));
    x = stored(x);
  }
  // What this adds to the region is dead.
  Site trial = site;
  trial.require_results(ordinary(trial));
  return rule(sized);
}

}  // namespace kermes::import::bounded
