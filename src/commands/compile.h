// Compiling a program for a processor that need not be present.
#pragma once

#include <string_view>

#include "codegen/dump.h"
#include "ir/op.h"

namespace kermes::commands {

// `target` is "host" or a card's, such as "gfx942". Gives all the program's kernels as one module
// at `stage`, or without a stage, the optimised IR.
std::string compile(const ir::Program& program, std::string_view target_name,
                    std::optional<codegen::Stage> stage);

}  // namespace kermes::commands
