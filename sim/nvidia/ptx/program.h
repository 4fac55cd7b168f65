// A module of PTX, decoded. Only what LLVM and libdevice make for Kermes is known; the meaning of
// each instruction is that of NVIDIA's PTX manual.
#pragma once

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace ptx {

using Word = uint64_t;

class GlobalMemory;

struct Unreadable : std::runtime_error {
  using runtime_error::runtime_error;
};

struct Type {
  Type() = default;
  Type(char kind, int bits)
      : kind(kind),
        bits(bits),
        mask(~Word{0} >> (64 - bits)),
        sign(kind == 's' ? Word{1} << (bits - 1) : 0) {}

  Word extend(Word x) const { return ((x & mask) ^ sign) - sign; }

  char kind = 'b';  // As in "b32", "u32", "s32" and "f32".
  int bits = 64;
  Word mask = ~Word{0}, sign = 0;
};

enum class Space { Parameter, Global, Shared, Local };

enum class Kind {
  Compute,
  Pack,
  Unpack,
  Load,
  Store,
  Atomic,
  StartCopy,
  AwaitCopies,
  Branch,
  // A thread stops at these, for good or until others come.
  Return,
  Barrier,
  Shuffle,
  Ballot,
  Multiply,
};

struct Instruction;

// Each is extended to 64 bits as its type asks.
struct Sources {
  const Instruction& instruction;
  Word a, b, c, d;
  bool& carry;
};

using Function = Word (*)(const Sources&);

struct Instruction {
  bool has(std::string_view modifier) const;

  std::string text;
  std::vector<std::string> name;  // Split at its dots.
  std::vector<Type> types;        // Those in the name.
  Kind kind = Kind::Compute;
  int guard = -1;  // A register, if there is one.
  bool runs_if = true;
  // The registers of each operand. A number or a symbol is a register that starts with its value.
  std::vector<std::vector<int>> operands;
  std::vector<int64_t> offsets;  // What each operand adds to its register, if it is an address.
  Space space = Space::Global;
  int distance = 0;  // From a branch to its target.

  // Of a Compute.
  Function function = nullptr;
  std::array<int, 5> registers{};  // The result's, and then the sources'.
  std::array<Type, 5> widths;      // Likewise.
  int rounding = 0;                // As in <cfenv>.
  int relations = 0;               // Those for which a comparison is true.
  bool flushes = false;
};

inline constexpr int kThreadRegister = 0, kBlockRegister = 1;
inline constexpr Word kSharedBase = 1024;  // Not 0, so that no code can count on it.

struct Program {
  int version = 0, target = 0;  // Such as 81 and 90.
  std::string entry;
  int parameters = 0;  // Each has 64 bits.
  int required_threads = 0;
  size_t local_bytes = 0;
  std::vector<Instruction> code;
  std::vector<Word> initial_registers;
  std::vector<Word> globals;  // Their allocations.
};

// Puts the module's variables in `memory`. Throws Unreadable.
Program read_program(std::string_view text, GlobalMemory& memory);

// Fills in the part of a Compute that follows from its name. Throws Unreadable.
void decode_arithmetic(Instruction& instruction);

}  // namespace ptx
