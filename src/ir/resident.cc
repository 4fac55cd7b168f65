#include "ir/resident.h"

#include <algorithm>
#include <bit>

#include "ir/dot.h"
#include "ir/grid.h"
#include "support/arithmetic.h"

namespace kermes::ir {

bool is_batched(const Op& resident) {
  if (is_grid(resident)) return true;
  const Values& parameters = resident.regions[0]->parameters;
  return !resident.operands.empty() && !parameters.empty() &&
         resident.operands[0].rank() != parameters[0].rank();
}

int64_t items_of(const Op& resident) {
  if (is_grid(resident)) return resident.operands.back().dims()[0];
  return is_batched(resident) ? resident.operands[0].dims()[0] : 1;
}

size_t targets_of_resident(const Op& resident) {
  if (is_grid(resident)) return targets_of_grid(resident);
  if (is_batched(resident)) return 0;
  size_t count = 0;
  while (count < std::min(resident.types.size(), resident.operands.size()) &&
         resident.types[count] == resident.operands[count].type() &&
         resident.types[count].size() > kResidentElements) {
    ++count;
  }
  return count;
}

int64_t elements_touched(const Op& op) {
  switch (op.opcode) {
    case Opcode::Parameter:
    case Opcode::Literal:
    case Opcode::Reshape:
    case Opcode::While:
    case Opcode::Case:
    case Opcode::Send:
      return 0;
    case Opcode::Update:
      return op.operands[1].type().size();
    case Opcode::Scatter:
      return op.operands.back().type().size();
    case Opcode::Reduce:
    case Opcode::Scan:
      return op.operands[0].type().size();
    case Opcode::BitonicSort:  // Each of its steps touches them all, but few are across threads.
      return op.type().size() * std::bit_width<uint64_t>(op.type().dims[1]);
    case Opcode::Dot:
      return product(DotLabels(op).sizes);
    default:
      return op.types.empty() ? 0 : std::ranges::max(op.types, {}, &Type::size).size();
  }
}

int64_t steps_of(int64_t elements) {
  constexpr int64_t kElementsPerStep = 256;
  return ceil_div(elements, kElementsPerStep);
}

}  // namespace kermes::ir
