#include "passes/expand_thin_dots.h"

#include <algorithm>

#include "ir/dot.h"
#include "ir/grid.h"
#include "ir/rewrite.h"

namespace kermes::passes {

using namespace ir;

namespace {

constexpr int64_t kFewFilters = 4;  // In a group: they would leave three quarters of a tile empty.

Dims positions(const Dims& labels, const Dims& order) {
  Dims found;
  for (int64_t label : labels) found.push_back(position(order, label));
  return found;
}

Values expand(Builder& b, Op op) {
  if (op.opcode != Opcode::Dot) return keep(b, std::move(op));
  DotLabels labels(op);
  // The products are laid out like the larger operand, so that it is read in order.
  const auto& [lhs, rhs, precision] = op.get<Contraction>();
  int64_t rank = op.type().rank();
  Dims order = op.operands[0].type().size() >= op.operands[1].type().size()
                   ? joined(labels.rhs_only, lhs)
                   : joined(labels.lhs_only, rhs);
  if (labels.extent(labels.summed) == 1) order = joined(sequence(0, rank), labels.summed);
  auto spread = [&](Value x, const Dims& its_labels) {
    return b.broadcast(b.convert(x, accumulator_type(op)), pick(labels.sizes, order),
                       positions(its_labels, order));
  };
  Value products = b.apply(Opcode::Mul, {spread(op.operands[0], lhs), spread(op.operands[1], rhs)});
  Dims summed = complement(positions(sequence(0, rank), order), std::ssize(order));
  Value sums = b.convert(b.reduce(products, Opcode::Add, summed), op.type().element);
  std::erase_if(order, [&](int64_t label) { return label >= rank; });
  return {b.transpose(sums, inverse(order))};
}

}  // namespace

bool is_thin(const Op& dot) {
  DotLabels labels(dot);
  int64_t side = std::min(labels.extent(labels.lhs_only), labels.extent(labels.rhs_only));
  bool is_grouped = labels.extent(labels.batch) > 1 && std::ranges::any_of(dot.operands, slides);
  return labels.extent(labels.summed) == 1 || side <= (is_grouped ? kFewFilters : 1);
}

RegionPtr expand_thin_dots(const Region& region) {
  return rewrite_nested(region, [](Builder& b, Op op) {
    if (op.opcode == Opcode::Resident && !is_grid(op))
      op.regions[0] = rewrite_nested(*op.regions[0], expand);
    return op.opcode == Opcode::Dot && is_thin(op) ? expand(b, std::move(op))
                                                   : keep(b, std::move(op));
  });
}

}  // namespace kermes::passes
