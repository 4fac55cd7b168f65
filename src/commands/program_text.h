// Writing StableHLO text from templates.
#pragma once

#include <string_view>

#include "ir/type.h"

namespace kermes::commands {

std::string mlir_name(ir::ElementType element);  // Of an integer or a real float.
std::string tensor(const ir::Dims& dims, ir::ElementType element);  // tensor<2x3xf32>

// Replaces each $NAME, where no name begins another.
std::string fill_in(std::string text,
                    std::initializer_list<std::pair<std::string_view, std::string>> values);

}  // namespace kermes::commands
