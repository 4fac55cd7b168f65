#include "isa/program.h"

#include "isa/stop.h"

namespace kermes::sim::isa {

const Instruction* Program::at(uint64_t pc) {
  const std::lock_guard lock(reader_.mutex);
  if (const auto found = instructions_.find(pc); found != instructions_.end()) {
    return found->second.get();
  }
  const std::span<const std::byte> code = bytes_at(pc);
  if (code.empty()) {
    throw Stop{FaultKind::Memory, "the wave jumps to " + hex(pc) + ", outside every allocation",
               pc};
  }
  try {
    const Disassembler::Line line = reader_.disassembler.read(code);
    if (line.size == 0) throw Stop{FaultKind::IllegalInstruction, "these bytes are no instruction"};
    Assembly assembly = parse_assembly(line.text);
    assembly.family = &reader_.family;
    assembly.end = pc + line.size;
    std::memcpy(&assembly.first_word, code.data(), sizeof assembly.first_word);
    InstructionPtr instruction = decode(assembly);
    instruction->pc = pc;
    instruction->size = line.size;
    return (instructions_[pc] = std::move(instruction)).get();
  } catch (Stop& stop) {
    stop.pc = pc;
    throw;
  }
}

std::string Program::text_at(uint64_t pc) {
  const std::lock_guard lock(reader_.mutex);
  const std::span<const std::byte> code = bytes_at(pc);
  if (code.empty()) return "no code";
  const Disassembler::Line line = reader_.disassembler.read(code);
  if (line.size != 0) return line.text;
  uint32_t word = 0;
  std::memcpy(&word, code.data(), sizeof word);
  return ".long " + hex(word);
}

bool Program::has_code_in(uint64_t address, uint64_t size) {
  const std::lock_guard lock(reader_.mutex);
  const auto beyond = instructions_.lower_bound(address + size);
  if (beyond == instructions_.begin()) return false;
  const Instruction& last = *std::prev(beyond)->second;
  return last.pc + last.size > address;
}

std::span<const std::byte> Program::bytes_at(uint64_t pc) const {
  const std::optional<Allocation> allocation = reader_.memory.find(pc);
  if (!allocation || allocation->base + allocation->size - pc < sizeof(uint32_t)) return {};
  return std::span(allocation->host, allocation->size).subspan(pc - allocation->base);
}

}  // namespace kermes::sim::isa
