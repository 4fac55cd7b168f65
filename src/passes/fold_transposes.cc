#include "passes/fold_transposes.h"

#include "ir/rewrite.h"
#include "ir/uses.h"

namespace kermes::passes {

using namespace ir;

namespace {

// Tiles are stored along rows or columns, so the last dimension should not be a batch dimension.
bool ends_in_batch(const Contraction& labels, int64_t rank) {
  return contains(labels.lhs, rank - 1) && contains(labels.rhs, rank - 1);
}

}  // namespace

bool transposes_a_dot(const Op& op) {
  return op.opcode == Opcode::Transpose && op.operands[0].is(Opcode::Dot);
}

RegionPtr fold_transposes(const Region& region) {
  std::vector<int> uses = count_uses(region);
  return rewrite(region, [&](Builder& b, Op op) {
    if (kind(op.opcode) == OpKind::Control) {
      for (RegionPtr& inner : op.regions) inner = fold_transposes(*inner);
    }
    const Op& old = *region.ops[op.id];
    if (!transposes_a_dot(old) || uses[old.operands[0].op->id] > 1) return keep(b, std::move(op));
    const Op& dot = *op.operands[0].op;
    Dims moved_to = inverse(op.get<Permutation>().order);
    Contraction labels = dot.get<Contraction>();
    for (Dims* side : {&labels.lhs, &labels.rhs}) {
      for (int64_t& label : *side) label = label < std::ssize(moved_to) ? moved_to[label] : label;
    }
    if (ends_in_batch(labels, op.type().rank())) return keep(b, std::move(op));
    b.location = dot.location;
    return Values{b.dot(dot.operands[0], dot.operands[1], labels, op.type())};
  });
}

}  // namespace kermes::passes
