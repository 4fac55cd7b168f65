#include "isa/instruction.h"

#include <algorithm>

#include "isa/stop.h"

namespace kermes::sim::isa {

void Instruction::needs(const Operand& operand) {
  const Halves halves = Halves::of(operand);
  for (uint32_t done = 0; done < halves.count; done += 8) {
    const uint32_t count = std::min(halves.count - done, 8U);
    probes.push_back({~uint64_t{0} >> (64 - 8 * count), halves.first + done});
  }
}

void Instruction::needs_all(const Assembly& assembly) {
  for (const Operand& operand : assembly.operands) needs(operand);
  for (const Assembly& second : assembly.dual) needs_all(second);
}

ScalarSource::ScalarSource(const Operand& operand, Format format) {
  if (operand.is_constant()) {
    constant_ = operand.constant(format);
    if (!is_64_bit(format)) constant_ = static_cast<uint32_t>(constant_);
  } else if (operand.kind == Operand::kSgpr) {
    index_ = operand.index;
    words_ = is_64_bit(format) ? 2 : 1;
  } else {
    unsupported("a vector register in this place");
  }
}

InstructionPtr decode(const Assembly& assembly) {
  for (const auto unit :
       {decode_vector_alu, decode_scalar_alu, decode_waiting, decode_control, decode_cross_lane,
        decode_matrix, decode_float8_conversion, decode_memory}) {
    if (InstructionPtr instruction = unit(assembly)) return instruction;
  }
  unsupported("this instruction");
}

}  // namespace kermes::sim::isa
