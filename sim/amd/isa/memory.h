// What the kinds of memory instruction share.
#pragma once

#include "isa/instruction.h"
#include "isa/transfer.h"

namespace kermes::sim::isa {

inline constexpr Row kZeros = {};
inline constexpr uint64_t kLowWord = 0xffffffff;

// Takes the operands of an instruction in turn, and notes which must be ready.
class OperandReader {
 public:
  OperandReader(const Assembly& assembly, Instruction& instruction)
      : assembly_(assembly), instruction_(instruction) {}

  Operand result(Part part) { return take(part); }

  Operand source(Part part = Part::Whole) {
    const Operand operand = take(part);
    instruction_.needs(operand);
    return operand;
  }

 private:
  Operand take(Part part) {
    Operand operand = assembly_.operand(next_++);
    operand.part = part;
    return operand;
  }

  const Assembly& assembly_;
  Instruction& instruction_;
  size_t next_ = 0;
};

// Fills in the host pointers of an access whose addresses count from the start of a lane's scratch.
void resolve_scratch(Wave& wave, Access& access);

// Checks an access to global memory, and carries it out.
void move_global(Wave& wave, const Transfer& transfer, Access& access);

InstructionPtr decode_buffer(const Assembly& assembly, const Transfer& transfer);

}  // namespace kermes::sim::isa
