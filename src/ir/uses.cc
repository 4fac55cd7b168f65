#include "ir/uses.h"

#include <algorithm>

#include "ir/rewrite.h"

namespace kermes::ir {

std::vector<int> count_uses(const Region& region) {
  std::vector<bool> needed = needed_by(region, region.results);
  std::vector<int> uses(region.ops.size());
  for (Value result : region.results) ++uses[result.op->id];
  for (const auto& op : region.ops) {
    for (Value operand : op->operands) uses[operand.op->id] += needed[op->id];
  }
  return uses;
}

bool any_op(const Region& region, const std::function<bool(const Op&)>& test) {
  auto within = [&](const RegionPtr& inner) { return any_op(*inner, test); };
  return std::ranges::any_of(region.ops, [&](const auto& op) {
    return test(*op) || std::ranges::any_of(op->regions, within);
  });
}

Value behind_reshapes(Value x) {
  while (x.is(Opcode::Reshape)) x = x.operand(0);
  return x;
}

}  // namespace kermes::ir
