#include "import/hlo/instruction.h"

#include "support/error.h"

namespace kermes::import::hlo {

const Result& Instruction::operand(size_t i) const {
  if (i >= operands.size()) invalid_argument("too few operands");
  return *operands[i];
}

const Function& Instruction::callee(size_t i) const {
  if (i >= callees.size()) invalid_argument("too few called computations");
  return *callees[i];
}

int64_t Instruction::dimension() const {
  ir::Dims dims = proto.integers(kDimensions);
  if (dims.size() != 1) invalid_argument("it must name one dimension");
  return dims[0];
}

void Instruction::set(std::string_view name, tree::Attribute value) {
  op.attributes.emplace_back(name, writer.attribute(std::move(value)));
}

void Instruction::set_dims(std::string_view name, const ir::Dims& dims) {
  op.attributes.emplace_back(name, writer.list(dims));
}

void Instruction::set_enum(std::string_view name, int64_t value,
                           std::initializer_list<const char*> names) {
  std::string_view chosen = value >= 0 && value < std::ssize(names) ? names.begin()[value] : "";
  if (chosen.empty()) invalid_argument(name, ' ', value, " does not exist");
  set(name, {chosen});
}

Leaves Instruction::emit(const Types& results) { return writer.append(block, op, results); }

tree::Value Instruction::emit_helper(tree::Op helper, const tree::Type* type) {
  helper.location = op.location;
  return writer.append(block, std::move(helper), {type})[0];
}

}  // namespace kermes::import::hlo
