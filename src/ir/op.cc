#include "ir/op.h"

#include "ir/resident.h"

namespace kermes::ir {

Values Op::results() const {
  Values values;
  for (size_t i = 0; i < types.size(); ++i) values.push_back(result(i));
  return values;
}

std::vector<Type> types_of(const Values& values) {
  std::vector<Type> types;
  for (Value value : values) types.push_back(value.type());
  return types;
}

size_t targets_of(const Op& op) {
  if (op.opcode == Opcode::Resident) return targets_of_resident(op);
  if (!traits(op.opcode).in_place) return 0;
  return op.opcode == Opcode::Scatter ? op.types.size() : 1;
}

std::optional<Scalar> constant_value(Value value) {
  if (!value.is(Opcode::Constant)) return std::nullopt;
  return value.op->get<Scalar>();
}

std::optional<Opcode> binary_opcode(const Region& region) {
  if (region.parameters.size() != 2 || region.results.size() != 1) return std::nullopt;
  const Op& root = *region.results[0].op;
  if (root.operands != region.parameters) return std::nullopt;
  return root.opcode;
}

std::optional<Scalar> identity_of(Opcode opcode, ElementType type) {
  switch (opcode) {
    case Opcode::Add:
      return Scalar::of(type, -0.0);
    case Opcode::Or:
    case Opcode::Xor:
      return Scalar::of(type, 0);
    case Opcode::Mul:
      return Scalar::of(type, 1);
    case Opcode::And:
      return Scalar::of_integer(type, -1);
    case Opcode::Min:
      return Scalar::highest(type);
    case Opcode::Max:
      return Scalar::lowest(type);
    default:
      return std::nullopt;
  }
}

}  // namespace kermes::ir
