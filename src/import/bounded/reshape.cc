// Reshaping tensors of run-time sizes. A plain reshape gives only the new bounds, so the new sizes
// are inferred: the dimensions on both sides fall into groups of equal product, and in each group
// one dimension of the result takes up what the operand's sizes leave.
#include <algorithm>
#include <map>

#include "import/bounded/rules.h"

namespace kermes::import::bounded {
namespace {

using ir::Dims;
using ir::Term;
using ir::Value;
using ir::Values;

// Entry i is the product of the dimensions before i. The last is the product of all.
Dims prefixes(const Dims& dims) {
  Dims products{1};
  for (int64_t size : dims) products.push_back(products.back() * size);
  return products;
}

// The dimension of the result that `dim` of the operand gives its size to.
std::optional<int64_t> heir_of(const SizedSite& op, int64_t dim) {
  const Dims& dims = op.site.result_type().dims;
  Dims from = prefixes(op.site.operand(0).dims()), to = prefixes(dims), edges;
  std::ranges::set_intersection(from, to, std::back_inserter(edges));
  int64_t begin = *(std::ranges::upper_bound(edges, from[dim]) - 1);
  int64_t end = *std::ranges::lower_bound(edges, from[dim + 1]);
  auto within = [&](auto qualifies) {
    Dims found;
    for (int64_t i = 0; i < std::ssize(dims); ++i) {
      if (to[i] >= begin && to[i + 1] <= end && qualifies(i)) found.push_back(i);
    }
    return found;
  };
  // A bound of 1 is a group to itself. Its size is 0 or 1, and is dropped if the dimension is.
  if (begin == end) {
    Dims kept = within([&](int64_t i) { return op.is_declared(i); });
    if (!kept.empty()) return kept[0];
    for (int64_t i = 0; i < std::ssize(dims); ++i) {
      if (op.is_declared(i) && (to[i] == begin || to[i + 1] == begin)) return i;
    }
    return std::nullopt;
  }
  Dims inferred = op.site.dims("inferred_dimension");
  for (const Dims& found : {within([&](int64_t i) { return ir::contains(inferred, i); }),
                            within([&](int64_t i) { return dims[i] > 1 && op.is_declared(i); }),
                            within([&](int64_t i) { return op.is_declared(i); }),
                            within([&](int64_t i) { return dims[i] > 1; })}) {
    if (found.size() == 1) return found[0];
  }
  op.site.unsupported("splitting a run-time size between dimensions");
}

Values reshape(SizedSite& op) {
  Value x = op.site.operand(0);
  const Dims& dims = op.site.result_type().dims;
  if (x.dims() == dims) return op.finish(op.sizes[0]);
  if (x.type().size() == 0) op.site.unsupported("a run-time size in an empty tensor");

  Sizes from = op.sizes[0], to = op.no_sizes();
  std::map<int64_t, Dims> sources;
  for (int64_t dim = 0; dim < x.rank(); ++dim) {
    if (!from[dim]) continue;
    if (auto heir = heir_of(op, dim)) {
      sources[*heir].push_back(dim);
    } else {
      from[dim] = {};
    }
  }
  bool stays = true;  // Whether every element is already where the result has it.
  for (const auto& [heir, group] : sources) {
    Term product = op.extent(0, group[0]);
    for (size_t i = 1; i < group.size(); ++i) product = product * op.extent(0, group[i]);
    int64_t bound = ir::product(ir::pick(x.dims(), group));
    to[heir] = bound == dims[heir] ? product : product * dims[heir] / bound;
    stays &= group.size() == 1 && prefixes(x.dims())[group[0]] == prefixes(dims)[heir];
  }
  return stays ? op.finish(to) : op.finish({reshaped(op.b, x, from, dims, to)}, to);
}

constexpr NamedSizedRule kRules[] = {{"reshape", reshape}};

}  // namespace

Value reshaped(ir::Builder& b, Value x, const Sizes& from, const Dims& dims, const Sizes& to) {
  Value vector = packed(b, x, from);
  if (int64_t more = ir::product(dims) - x.type().size(); more != 0) {
    vector = b.pad(vector, b.constant({x.element()}), {{0}, {more}, {0}});
  }
  return unpacked(b, vector, dims, to);
}

SizedRules reshape_rules() { return kRules; }

}  // namespace kermes::import::bounded
