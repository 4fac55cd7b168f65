#include "ir/rewrite.h"

#include "ir/effects.h"
#include "support/error.h"

namespace kermes::ir {

Values keep(Builder& b, Op op) { return b.add(std::move(op)).results(); }

std::vector<bool> needed_by(const Region& region, const Values& roots) {
  std::vector<bool> needed(region.ops.size());
  for (Value root : roots) needed[root.op->id] = true;
  for (size_t id = region.ops.size(); id-- > 0;) {
    if (!needed[id] && !has_effects(*region.ops[id])) continue;
    needed[id] = true;
    for (Value operand : region.ops[id]->operands) needed[operand.op->id] = true;
  }
  return needed;
}

Values inline_region(Builder& b, const Region& region, const Values& arguments,
                     const RewriteRule& rule, const Values& also_needed) {
  KERMES_CHECK(arguments.size() == region.parameters.size());
  std::vector<bool> needed = needed_by(region, joined(region.results, also_needed));
  // All in one array: a vector for each op would leave the heap in small pieces.
  Values replacements;
  std::vector<size_t> first(region.ops.size());
  auto replace = [&](Values values) {
    for (Value& value : values) value = replacements[first[value.op->id] + value.index];
    return values;
  };
  Location outer = b.location;
  for (const auto& op : region.ops) {
    if (!needed[op->id]) continue;
    first[op->id] = replacements.size();
    if (op->opcode == Opcode::Parameter) {
      replacements.push_back(arguments[op->get<Position>().index]);
      continue;
    }
    Op copy = *op;
    copy.operands = replace(std::move(copy.operands));
    b.location = op->location ? op->location : outer;
    for (Value value : rule(b, std::move(copy))) replacements.push_back(value);
  }
  b.location = outer;
  return replace(region.results);
}

RegionPtr rewrite(const Region& region, const RewriteRule& rule) {
  Builder b;
  return b.finish(inline_region(b, region, b.parameters(types_of(region.parameters)), rule));
}

RegionPtr rewrite_nested(const Region& region, const RewriteRule& rule) {
  return rewrite(region, [&](Builder& b, Op op) {
    if (kind(op.opcode) == OpKind::Control) {
      for (RegionPtr& inner : op.regions) inner = rewrite_nested(*inner, rule);
    }
    return rule(b, std::move(op));
  });
}

Values map_scalars(Builder& b, const Region& region, const Values& arguments) {
  return inline_region(b, region, arguments, [&](Builder&, Op op) {
    bool is_scalar = op.opcode == Opcode::Constant || is_elementwise(op.opcode);
    if (!is_scalar || op.type().rank() != 0) {
      std::string name = op.opcode == Opcode::CustomCall ? op.get<Callee>().target : cat(op.opcode);
      unimplemented(name, ": a comparator or combiner may hold only scalar arithmetic",
                    op.location ? " at " + *op.location : "");
    }
    op.types[0].dims = arguments[0].dims();
    return keep(b, std::move(op));
  });
}

}  // namespace kermes::ir
