// An executable as bytes: what it was compiled from, and its machine code. Loading plans the
// program again, which is quick, and generates no kernel that the bytes hold.
#pragma once

#include <optional>

#include "compiler/machine_code.h"

namespace kermes::pjrt {

struct Recipe {
  std::string program;
  std::string options;         // A CompileOptionsProto.
  bool deterministic = false;  // Whichever way it was asked for.
};

std::string fingerprint(const Recipe& recipe);

struct StoredExecutable {
  Recipe recipe;
  std::optional<compiler::MachineCode> code;  // Only if this build generated it.
};

std::string serialize(const Recipe& recipe, const compiler::MachineCode& code);
// Throws InvalidArgument for bytes that are foreign, damaged, or of a later format.
StoredExecutable deserialize(std::string_view bytes);

}  // namespace kermes::pjrt
