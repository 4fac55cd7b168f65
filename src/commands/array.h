// An array in the host's memory.
#pragma once

#include "ir/scalar.h"

namespace kermes::commands {

struct Array {
  ir::Type type;
  std::string bytes;  // Row-major.

  // A complex element has two parts, and any other has one.
  int parts() const { return ir::is_complex(type.element) ? 2 : 1; }
  ir::Scalar part(int64_t element, int part = 0) const;
  double number(int64_t element) const;         // Of a real type.
  void set(int64_t element, ir::Scalar value);  // Likewise.
  std::string show(int64_t element) const;
};

std::string to_string(const Array& array);  // Its type and its first elements.

}  // namespace kermes::commands
