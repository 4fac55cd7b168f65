// The decoded code of one kernel. An instruction is decoded when a wave first reaches it, and
// linked to its successors. Several threads may run one Program at once.
#pragma once

#include <map>
#include <mutex>

#include "isa/disassembler.h"
#include "isa/instruction.h"

namespace kermes::sim::isa {

// What the programs of one GPU and wave size share.
struct CodeReader {
  CodeReader(const Family& family, uint32_t wave_size, const AddressSpace& memory)
      : family(family), memory(memory), disassembler(family, wave_size) {}

  const Family& family;
  const AddressSpace& memory;
  std::mutex mutex;  // guards the disassembler, and the programs' maps
  Disassembler disassembler;
};

class Program {
 public:
  explicit Program(CodeReader& reader) : reader_(reader) {}

  // Throws a Stop if there is no known instruction at `pc`.
  const Instruction* at(uint64_t pc);

  const Instruction* after(const Instruction& instruction) {
    const Instruction* next = instruction.following.load(std::memory_order_acquire);
    return next ? next : instruction.following = at(instruction.pc + instruction.size);
  }

  const Instruction* jump(const Instruction& from, uint64_t target) {
    const Instruction* next = from.last_target.load(std::memory_order_acquire);
    return next && next->pc == target ? next : from.last_target = at(target);
  }

  // The instruction's text, for messages.
  std::string text_at(uint64_t pc);

  bool has_code_in(uint64_t address, uint64_t size);

 private:
  // Empty if `pc` is outside every allocation.
  std::span<const std::byte> bytes_at(uint64_t pc) const;

  CodeReader& reader_;
  std::map<uint64_t, InstructionPtr> instructions_;
};

}  // namespace kermes::sim::isa
