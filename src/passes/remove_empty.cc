#include "passes/remove_empty.h"

#include <algorithm>

#include "ir/resident.h"
#include "ir/rewrite.h"
#include "support/error.h"

namespace kermes::passes {

using namespace ir;

namespace {

bool is_empty(Value value) { return value.type().size() == 0; }

Values zeros(Builder& b, const Op& op) {
  Values results;
  for (const Type& type : op.types) results.push_back(b.constant(Scalar{type.element}, type.dims));
  return results;
}

Values replace(Builder& b, Op op) {
  if (op.opcode == Opcode::Resident && items_of(op) == 0) return zeros(b, op);
  if (is_step(op.opcode)) return keep(b, std::move(op));
  if (op.type().size() == 0) return zeros(b, op);
  if (std::ranges::none_of(op.operands, is_empty)) return keep(b, std::move(op));
  const Values& in = op.operands;
  size_t count = op.types.size();
  switch (op.opcode) {
    case Opcode::Concatenate:
      std::erase_if(op.operands, is_empty);
      return keep(b, std::move(op));
    case Opcode::Pad:
      return {b.broadcast(in[1], op.type().dims)};
    case Opcode::Reduce: {
      Values inits;
      for (size_t i = 0; i < count; ++i)
        inits.push_back(b.broadcast(in[count + i], op.type().dims));
      return inits;
    }
    case Opcode::Update:
      return {in[0]};
    // Indices with no components are empty too, but are never read.
    case Opcode::Scatter:
      return is_empty(in.back()) ? Values(in.begin(), in.begin() + count) : keep(b, std::move(op));
    case Opcode::Gather:
      return is_empty(in[0]) ? zeros(b, op) : keep(b, std::move(op));
    case Opcode::Dot:
      return zeros(b, op);
    default:
      internal_error(cat(op.opcode, " has no rule for an empty operand"));
  }
}

}  // namespace

RegionPtr remove_empty(const Region& region) { return rewrite_nested(region, replace); }

}  // namespace kermes::passes
