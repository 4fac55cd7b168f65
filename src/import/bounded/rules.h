// What ops do with tensors of run-time sizes. Each rule here hides the padding from the op's
// ordinary rule where it would show, and works out the sizes of the results. An op that has no
// such rule is refused.
#pragma once

#include "import/bounded/padding.h"
#include "import/rules/rules.h"

namespace kermes::import::bounded {

// The ordinary rule has already accepted the stored operands, so the op is known to be valid.
struct SizedSite {
  Site& site;  // Its operands are the stored ones.
  ir::Builder& b;
  std::vector<Sizes> sizes;  // Of each operand.
  Rule ordinary;

  ir::Value size(size_t operand, int64_t dim) const;
  ir::Term extent(size_t operand, int64_t dim) const;  // The size, or else the bound.
  Sizes only(size_t operand, const ir::Dims& dims) const;
  Sizes no_sizes() const { return Sizes(site.result_type().rank()); }  // For the first result.
  bool is_declared(int64_t dim) const;  // Whether that result's type calls `dim` dynamic.

  // The size of two dimensions that the op needs to be equal. Both then have it.
  ir::Value unify(size_t first, int64_t first_dim, size_t second, int64_t second_dim);
  Sizes unify_all(size_t begin, size_t end);  // Of operands of one shape.

  void mask(size_t operand, const Sizes& by, ir::Value fill);
  void refuse(size_t operand, int64_t dim, std::string_view role) const;  // If it has a size.

  // The results of the ordinary rule, or those given, each with `result_sizes`.
  ir::Values finish(const Sizes& result_sizes) { return finish(ordinary(site), result_sizes); }
  ir::Values finish(ir::Values results, const Sizes& result_sizes) const;
};

using SizedRule = ir::Values (*)(SizedSite&);
using NamedSizedRule = std::pair<std::string_view, SizedRule>;
using SizedRules = std::span<const NamedSizedRule>;

SizedRules elementwise_rules();
SizedRules movement_rules();
SizedRules reshape_rules();
SizedRules indexing_rules();
SizedRules reduction_rules();
SizedRules window_rules();

// The results of an op, some of whose operands have sizes.
ir::Values apply_sized(Rule ordinary, Site& site);

// `x`, whose sizes are `from`, with its elements in row-major order within other bounds and sizes.
ir::Value reshaped(ir::Builder& b, ir::Value x, const Sizes& from, const ir::Dims& dims,
                   const Sizes& to);

}  // namespace kermes::import::bounded
