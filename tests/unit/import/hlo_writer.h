// Writes small HloModuleProtos, with the field numbers of XLA's hlo.proto and xla_data.proto.
#pragma once

#include <string>
#include <vector>

#include "support/protobuf.h"

namespace kermes::hlo_writer {

using protobuf::encode;
using Integers = std::vector<int64_t>;

inline constexpr int64_t kS32 = 4, kF32 = 11;

inline std::string repeated(int field, const Integers& values) {
  std::string bytes;
  for (int64_t value : values) bytes += encode(field, value);
  return bytes;
}

inline std::string shape(int64_t element, const Integers& dims = {}, const Integers& dynamic = {}) {
  return encode(2, element) + repeated(3, dims) + repeated(6, dynamic);
}

inline std::string tuple_shape(const std::vector<std::string>& members) {
  std::string bytes = encode(2, 13);
  for (const std::string& member : members) bytes += encode(4, member);
  return bytes;
}

struct Instruction {
  std::string opcode, shape;
  Integers operands;
  std::string more;  // Other fields, encoded.
};

inline Instruction parameter(int64_t number, const std::string& shape) {
  return {"parameter", shape, {}, encode(9, number)};
}

inline Instruction integer(int64_t value) {
  return {"constant", shape(kS32), {}, encode(8, encode(1, shape(kS32)) + encode(4, value))};
}

// Instructions are numbered from 0, and the last is the root.
inline std::string computation(int64_t id, const std::vector<Instruction>& instructions) {
  std::string bytes = encode(5, id) + encode(6, std::ssize(instructions) - 1);
  for (int64_t i = 0; const auto& [opcode, shape, operands, more] : instructions) {
    bytes += encode(2, encode(1, "name") + encode(2, opcode) + encode(3, shape) + encode(35, i++) +
                           repeated(36, operands) + more);
  }
  return encode(3, bytes);
}

inline std::string module(const std::vector<Instruction>& entry, const std::string& callees = "") {
  return encode(1, "test") + callees + computation(1, entry) + encode(6, 1);
}

}  // namespace kermes::hlo_writer
