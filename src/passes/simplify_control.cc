#include "passes/simplify_control.h"

#include <algorithm>

#include "ir/effects.h"
#include "ir/rewrite.h"

namespace kermes::passes {

using namespace ir;

namespace {

// The region with only the parameters in `kept`, in that order, and the results in `returned`.
// The other parameters are constants.
RegionPtr specialise(const Region& region, const Values& operands, const Dims& kept,
                     const Dims& returned) {
  Builder b;
  Values arguments(operands.size());
  for (int64_t i : kept) arguments[i] = b.parameter(operands[i].type());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!arguments[i]) arguments[i] = b.constant(*constant_value(operands[i]), operands[i].dims());
  }
  return b.finish(pick(inline_region(b, region, arguments), returned));
}

// Recognises `for (i = first; i < limit; i += step)` with three constants.
std::optional<int64_t> count_trips(const Values& operands, const Region& condition,
                                   const Region& body) {
  if (has_effects(condition)) return std::nullopt;
  Value test = condition.results[0];
  if (!test.is(Opcode::Less) || !test.operand(0).is(Opcode::Parameter)) return std::nullopt;
  size_t counter = test.operand(0).op->get<Position>().index;
  ElementType type = operands[counter].element();
  if (counter >= body.results.size() || !is_signed(type)) return std::nullopt;
  Value next = body.results[counter];
  if (!next.is(Opcode::Add) || next.operand(0) != body.parameters[counter]) return std::nullopt;
  auto first = constant_value(operands[counter]), limit = constant_value(test.operand(1));
  auto step = constant_value(next.operand(1));
  if (!first || !limit || !step) return std::nullopt;
  int64_t stride = step->as_integer(), distance = 0;
  bool may_wrap =
      stride <= 0 || limit->as_integer() > Scalar::highest(type).as_integer() - (stride - 1);
  if (may_wrap || __builtin_sub_overflow(limit->as_integer(), first->as_integer(), &distance)) {
    return std::nullopt;
  }
  return distance <= 0 ? 0 : (distance - 1) / stride + 1;
}

Values simplify_while(Builder& b, const Op& op) {
  const Region& body = *op.regions[1];
  Dims carried, fixed;
  for (size_t i = 0; i < op.operands.size(); ++i) {
    if (i < body.results.size() && body.results[i] != body.parameters[i]) {
      carried.push_back(i);
    } else if (!op.operands[i].is(Opcode::Constant)) {
      fixed.push_back(i);
    }
  }
  Values results(op.operands.begin(), op.operands.begin() + op.types.size());
  Dims kept = joined(carried, fixed);
  Values operands = pick(op.operands, kept);
  RegionPtr new_condition = specialise(*op.regions[0], op.operands, kept, {0});
  RegionPtr new_body = simplify_control(*specialise(body, op.operands, kept, carried));
  std::optional<int64_t> given = op.get<Trips>().count;
  auto trips = given ? given : count_trips(operands, *new_condition, *new_body);
  if (trips == 0) return results;
  Values finals = trips == 1
                      ? inline_region(b, *new_body, operands)
                      : b.while_loop(operands, simplify_control(*new_condition), new_body, trips);
  for (size_t i = 0; i < carried.size(); ++i) results[carried[i]] = finals[i];
  return results;
}

Values simplify_case(Builder& b, const Op& op) {
  Values operands(op.operands.begin() + 1, op.operands.end());
  Dims kept = sequence(0, std::ssize(operands));
  std::erase_if(kept, [&](int64_t i) { return operands[i].is(Opcode::Constant); });
  std::vector<RegionPtr> branches;
  for (const RegionPtr& branch : op.regions) {
    branches.push_back(
        simplify_control(*specialise(*branch, operands, kept, sequence(0, std::ssize(op.types)))));
  }
  if (auto index = constant_value(op.operands[0])) {
    size_t taken = std::min<size_t>(index->bits, branches.size() - 1);
    return inline_region(b, *branches[taken], pick(operands, kept));
  }
  return b.case_of(op.operands[0], pick(operands, kept), std::move(branches));
}

}  // namespace

// Works from the outside in, so that a constant reaches the innermost loop.
RegionPtr simplify_control(const Region& region) {
  return rewrite(region, [](Builder& b, Op op) {
    if (op.opcode == Opcode::While) return simplify_while(b, op);
    if (op.opcode == Opcode::Case) return simplify_case(b, op);
    if (op.opcode == Opcode::Resident) op.regions[0] = simplify_control(*op.regions[0]);
    return keep(b, std::move(op));
  });
}

}  // namespace kermes::passes
