#include "passes/scatter/fold_scatters.h"

#include "ir/rewrite.h"
#include "ir/uses.h"

namespace kermes::passes {

using namespace ir;

namespace {

// Whether the elements of `x` are 0, 1, 2, ...
bool counts_up(Value x) {
  while (x.is(Opcode::Reshape)) x = x.operand(0);
  return x.is(Opcode::Iota) && x.dims()[x.op->get<Along>().dim] == x.type().size() &&
         byte_size(x.element()) >= 4 && x.type().size() <= INT32_MAX;
}

bool has_unique_indices(const Op& scatter) {
  const auto& map = scatter.get<Indexing>();
  Value indices = scatter.operands[scatter.types.size()];
  int64_t last = indices.rank() - 1;
  int64_t places = product({indices.dims().begin(), indices.dims().end() - 1});
  if (map.unique || product(pick(indices.dims(), map.index_batch_dims)) == places) return true;
  // Otherwise one component must count the updates, along a dimension that no window walks.
  bool is_joined = indices.is(Opcode::Concatenate) && indices.op->get<Along>().dim == last;
  int64_t component = 0;
  for (Value piece : is_joined ? indices.op->operands : Values{indices}) {
    if (piece.dims()[last] == 1 && counts_up(piece) &&
        !contains(map.window_operand_dims, map.start_dims[component])) {
      return true;
    }
    component += piece.dims()[last];
  }
  return false;
}

bool adds_to_zeros(Value x) {
  return x.is(Opcode::Scatter) && x.op->get<Indexing>().unique &&
         binary_opcode(*x.op->regions[0]) == Opcode::Add &&
         constant_value(x.operand(0)) == Scalar{x.element()};
}

}  // namespace

RegionPtr fold_scatters(const Region& region) {
  std::vector<int> uses = count_uses(region);
  return rewrite(region, [&](Builder& b, Op op) {
    if (kind(op.opcode) == OpKind::Control) {
      for (RegionPtr& inner : op.regions) inner = fold_scatters(*inner);
    }
    if (op.opcode == Opcode::Scatter)
      std::get<Indexing>(op.attribute).unique = has_unique_indices(op);
    for (int side = 0; op.opcode == Opcode::Add && side < 2; ++side) {
      const Op& old = *region.ops[op.id]->operands[side].op;
      if (old.opcode != Opcode::Scatter || uses[old.id] > 1 || !adds_to_zeros(op.operands[side]))
        continue;
      Op scatter = *op.operands[side].op;
      // The zeros are still added, since they turn -0 into +0.
      scatter.operands[0] = b.apply(Opcode::Add, {op.operands[1 - side], scatter.operands[0]});
      return keep(b, std::move(scatter));
    }
    return keep(b, std::move(op));
  });
}

}  // namespace kermes::passes
