// The report of `kermes explain`.
#pragma once

#include <string>

#include "ir/op.h"

namespace kermes::commands {

// As JSON, which docs/command.md describes. `target_name` is "host" or a card's.
std::string explain(const ir::Program& program, std::string_view target_name);

}  // namespace kermes::commands
