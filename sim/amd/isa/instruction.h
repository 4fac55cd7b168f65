// A decoded instruction, and the decoders of the units that make them.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "isa/assembly.h"
#include "isa/wave.h"

namespace kermes::sim::isa {

class Instruction {
 public:
  virtual ~Instruction() = default;
  virtual Flow execute(Wave& wave) const = 0;

  // Notes that no load may be in flight to this operand when the instruction runs.
  void needs(const Operand& operand);
  void needs_all(const Assembly& assembly);

  std::vector<Probe> probes;
  uint64_t pc = 0;
  uint32_t size = 0;
  bool is_matrix = false;
  // Successors, filled in by Program as they are first reached.
  mutable std::atomic<const Instruction*> following = nullptr;
  mutable std::atomic<const Instruction*> last_target = nullptr;
};

using InstructionPtr = std::unique_ptr<Instruction>;

// A scalar register, pair or constant, as a source.
class ScalarSource {
 public:
  ScalarSource() = default;
  ScalarSource(const Operand& operand, Format format);

  uint64_t read(const Wave& wave) const {
    return words_ == 0 ? constant_ : words_ == 1 ? wave.sgpr[index_] : wave.pair(index_);
  }

 private:
  uint64_t constant_ = 0;
  uint32_t index_ = 0;
  uint32_t words_ = 0;
};

// An instruction whose behaviour is `body`, a function from Wave& to Flow or to nothing.
template <typename Body>
InstructionPtr make_instruction(Body body) {
  struct Closure final : Instruction {
    explicit Closure(Body body) : body(std::move(body)) {}
    Flow execute(Wave& wave) const override {
      if constexpr (std::is_void_v<decltype(body(wave))>) {
        body(wave);
        return Flow::Next;
      } else {
        return body(wave);
      }
    }
    Body body;
  };
  return std::make_unique<Closure>(std::move(body));
}

// The same for an instruction that uses all its operands at once, as all but loads do.
template <typename Body>
InstructionPtr make_instruction(const Assembly& assembly, Body body) {
  InstructionPtr instruction = make_instruction(std::move(body));
  instruction->needs_all(assembly);
  return instruction;
}

// Each unit gives null for an instruction that is not its own.
InstructionPtr decode_control(const Assembly& assembly);
InstructionPtr decode_waiting(const Assembly& assembly);
InstructionPtr decode_scalar_alu(const Assembly& assembly);
InstructionPtr decode_vector_alu(const Assembly& assembly);
InstructionPtr decode_matrix(const Assembly& assembly);
InstructionPtr decode_float8_conversion(const Assembly& assembly);
InstructionPtr decode_cross_lane(const Assembly& assembly);
InstructionPtr decode_memory(const Assembly& assembly);

// Throws a Stop for an instruction that no unit knows.
InstructionPtr decode(const Assembly& assembly);

}  // namespace kermes::sim::isa
