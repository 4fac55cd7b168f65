#include "passes/add_in_place.h"

#include <unordered_set>

#include "ir/rewrite.h"
#include "ir/uses.h"

namespace kermes::passes {

using namespace ir;

namespace {

bool is_zeros(Value x) { return constant_value(x) == Scalar{x.element()}; }

// The sums that lead from a total to its next value, each of which adds an update of zeros.
void find_sums(Value x, Value total, const std::vector<int>& uses, std::unordered_set<int>& found) {
  std::vector<int> sums;
  auto is_patch = [&](Value y) { return updates_zeros(*y.op) && uses[y.op->id] == 1; };
  while (x.is(Opcode::Add) && is_patch(x.operand(0)) != is_patch(x.operand(1))) {
    sums.push_back(x.op->id);
    x = x.operand(is_patch(x.operand(0)));
  }
  if (x == total) found.insert(sums.begin(), sums.end());
}

RegionPtr with_rows_added(const Op& loop) {
  const Region& body = *loop.regions[1];
  std::vector<int> uses = count_uses(body);
  std::unordered_set<int> sums;
  for (size_t i = 0; i < body.results.size(); ++i) {
    if (is_zeros(loop.operands[i])) find_sums(body.results[i], body.parameters[i], uses, sums);
  }
  return rewrite(body, [&](Builder& b, Op op) {
    if (!sums.contains(op.id)) return keep(b, std::move(op));
    int side = updates_zeros(*body.ops[op.id]->operands[0].op) ? 0 : 1;
    const Values& update = op.operands[side].op->operands;
    Value total = op.operands[1 - side];
    Values starts(update.begin() + 2, update.end());
    Value row = b.apply(Opcode::Add, {b.dynamic_slice(total, starts, update[1].dims()), update[1]});
    return Values{b.update(total, row, starts)};
  });
}

}  // namespace

bool updates_zeros(const Op& op) { return op.opcode == Opcode::Update && is_zeros(op.operands[0]); }

RegionPtr add_in_place(const Region& region) {
  return rewrite_nested(region, [](Builder& b, Op op) {
    if (op.opcode == Opcode::While) op.regions[1] = with_rows_added(op);
    return keep(b, std::move(op));
  });
}

}  // namespace kermes::passes
