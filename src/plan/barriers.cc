#include "plan/barriers.h"

#include <algorithm>
#include <span>

#include "ir/builder.h"

namespace kermes::plan {

using namespace ir;

namespace {

// Scalars that come from the parameters alone are first, so that they hold no later work back.
std::vector<const Op*> with_scalars_first(const Region& region) {
  std::vector<bool> is_early(region.ops.size());
  std::vector<const Op*> ops;
  for (const auto& op : region.ops) {
    bool is_plain = op->opcode == Opcode::Constant || op->opcode == Opcode::Reshape ||
                    is_elementwise(op->opcode);
    is_early[op->id] =
        op->opcode == Opcode::Parameter ||
        (is_plain && op->type().size() == 1 &&
         std::ranges::all_of(op->operands, [&](Value x) { return is_early[x.op->id]; }));
    ops.push_back(op.get());
  }
  std::ranges::stable_partition(ops, [&](const Op* op) { return is_early[op->id]; });
  return ops;
}

}  // namespace

Unbarred::Unbarred(const Region& barred) {
  Builder b;
  std::vector<Values> copies(barred.ops.size());
  std::vector<int> floors(barred.ops.size());  // By old id.
  auto copied = [&](Values values) {
    for (Value& x : values) x = copies[x.op->id][x.index];
    return values;
  };
  for (const Op* op : with_scalars_first(barred)) {
    int& floor = floors[op->id];
    for (Value operand : op->operands) floor = std::max(floor, floors[operand.op->id]);
    Op copy = *op;
    copy.operands = copied(op->operands);
    if (op->opcode == Opcode::Barrier) {
      for (Value operand : copy.operands) floor = std::max(floor, operand.op->id);
      copies[op->id] = copy.operands;
      continue;
    }
    // Filling an array is cheaper than copying one that is filled.
    size_t targets = op->opcode == Opcode::While ? op->types.size() : targets_of(*op);
    for (Value& x : std::span(copy.operands).first(targets)) {
      if (x.is(Opcode::Constant)) x = b.add(*x.op).result();
    }
    const Op& added = b.add(std::move(copy));
    copies[op->id] = added.results();
    earliest.resize(added.id + 1, floor);
  }
  region = b.finish(copied(barred.results));
}

}  // namespace kermes::plan
