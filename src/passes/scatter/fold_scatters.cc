#include "passes/scatter/fold_scatters.h"

#include <algorithm>

#include "ir/rewrite.h"
#include "ir/uses.h"

namespace kermes::passes {

using namespace ir;

namespace {

// Whether the elements of `x` are 0, 1, 2, ...
bool counts_up(Value x) {
  x = behind_reshapes(x);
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

// One update in each row of a constant, as in the gradient of a cross-entropy, is a comparison.
Value as_one_hot(Builder& b, const Op& op) {
  if (op.opcode != Opcode::Scatter || op.types.size() != 1 || !op.operands[0].is(Opcode::Constant))
    return {};
  const auto& map = op.get<Indexing>();
  Value indices = op.operands[1], updates = op.operands[2];
  const Dims& dims = op.type().dims;
  Dims rows = pick(indices.dims(), map.index_batch_dims);
  if (map.start_dims.size() != 1 || !std::ranges::is_sorted(map.index_batch_dims) ||
      indices.type().size() != product(rows) || updates.type().size() != product(rows) ||
      op.type().size() != product(rows) * dims[map.start_dims[0]]) {
    return {};
  }
  auto spread = [&](Value x) {
    return b.broadcast(b.reshape(x, rows), dims, map.operand_batch_dims);
  };
  bool is_short = (byte_size(indices.element()) < 4 || indices.element() == ElementType::I32) &&
                  dims[map.start_dims[0]] <= INT32_MAX;
  ElementType index = is_short ? ElementType::I32 : ElementType::I64;
  Value is_hit = b.apply(
      Opcode::Equal, {b.iota({index, dims}, map.start_dims[0]), spread(b.convert(indices, index))});
  Value changed = map_scalars(
      b, *op.regions[0], {b.constant(*constant_value(op.operands[0]), updates.dims()), updates})[0];
  return b.apply(Opcode::Select, {is_hit, spread(changed), op.operands[0]});
}

}  // namespace

RegionPtr fold_scatters(const Region& region) {
  std::vector<int> uses = count_uses(region);
  return rewrite(region, [&](Builder& b, Op op) {
    if (kind(op.opcode) == OpKind::Control) {
      for (RegionPtr& inner : op.regions) inner = fold_scatters(*inner);
    }
    if (Value one_hot = as_one_hot(b, op)) return Values{one_hot};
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
