#include "plan/barriers.h"

#include <algorithm>

#include "ir/rewrite.h"

namespace kermes::plan {

using namespace ir;

Unbarred::Unbarred(const Region& barred) {
  Builder b;
  std::vector<Values> copies(barred.ops.size());
  std::vector<int> floors(barred.ops.size());  // By old id.
  for (Value parameter : barred.parameters) {
    copies[parameter.op->id] = {b.parameter(parameter.type())};
    earliest.push_back(0);
  }
  auto copied = [&](Values values) {
    for (Value& x : values) x = copies[x.op->id][x.index];
    return values;
  };
  for (const auto& op : barred.ops) {
    if (op->opcode == Opcode::Parameter) continue;
    int& floor = floors[op->id];
    for (Value operand : op->operands) floor = std::max(floor, floors[operand.op->id]);
    Op copy = *op;
    copy.operands = copied(op->operands);
    if (op->opcode == Opcode::Barrier) {
      for (Value operand : copy.operands) floor = std::max(floor, operand.op->id);
      copies[op->id] = copy.operands;
    } else {
      copies[op->id] = keep(b, std::move(copy));
      earliest.push_back(floor);
    }
  }
  region = b.finish(copied(barred.results));
}

}  // namespace kermes::plan
