// One instruction as LLVM's disassembler prints it, taken apart.
//
// The text is the documented form of an instruction and is regular across families, which the
// opcode names and operand lists inside LLVM are not.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "isa/family.h"

namespace kermes::sim::isa {

// How an instruction reads an operand, which decides the bits of a constant.
enum class Format : uint8_t { None, I16, F16, F16Pair, I32, F32, I64, U64, F64 };

constexpr bool is_16_bit(Format format) { return format == Format::I16 || format == Format::F16; }
constexpr bool is_64_bit(Format format) { return format >= Format::I64; }

enum class Part : uint8_t { Whole, Low, High };

struct Operand {
  enum Kind : uint8_t { kOff, kSgpr, kVgpr, kInteger, kLiteral, kReal };

  Kind kind = kOff;
  uint32_t index = 0;  // of the first register, as in registers.h
  uint32_t count = 1;
  Part part = Part::Whole;
  bool negate = false;
  bool absolute = false;
  bool sign_extend = false;
  int64_t integer = 0;
  double real = 0;

  // True for all that reads as a fixed value, `off` and `null` included.
  bool is_constant() const;
  uint64_t constant(Format format) const;
};

// What follows the operands: `clamp`, `offset:16`, `op_sel:[0,1]`, `vmcnt(0)`.
struct Modifier {
  std::string name;
  std::string value;
};

struct Assembly {
  std::string name;           // without the encoding's suffix
  bool vop1_or_vop2 = false;  // or a compare: it had such a suffix
  std::vector<Operand> operands;
  std::vector<Modifier> modifiers;
  std::vector<Assembly> dual;  // the second half of a VOPD pair, if this is the first

  const Family* family = nullptr;
  uint64_t end = 0;         // the address of the following instruction
  uint32_t first_word = 0;  // for the few fields that print as symbols

  // Stops the kernel if there is no such operand.
  const Operand& operand(size_t position) const;

  std::optional<std::string_view> modifier(std::string_view key) const;
  bool has(std::string_view key) const { return modifier(key).has_value(); }
  int64_t number(std::string_view key, int64_t otherwise = 0) const;
  std::vector<int64_t> list(std::string_view key) const;
  // A list of zeros and ones, the first in bit 0.
  uint32_t bits(std::string_view key, uint32_t otherwise = 0) const;

  // Whether `word` stands between underscores, or at an end, in the name.
  bool has_word(std::string_view word) const;
};

Assembly parse_assembly(std::string_view text);

// Whether `name` is among the space-separated `names`.
bool is_one_of(std::string_view name, std::string_view names);

// The pieces of `text` between any of `separators`, outside brackets.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

}  // namespace kermes::sim::isa
