// Numbers and tensors, from their text to the bytes that they have in memory.
#pragma once

#include "import/text/scanner.h"
#include "import/tree.h"

namespace kermes::import::text {

// A float may also be given by its bits, in hexadecimal.
ir::Scalar read_scalar(Scanner& in, ir::ElementType type);

// What stands between the brackets of dense<...>: nothing, one element for all, nested lists, or
// a string of hexadecimal digits.
std::string read_elements(Scanner& in, const ir::Type& type);

std::string read_hex_string(Scanner& in);

// The elements that `bytes`, in MLIR's own layout, stand for. `in` is blamed if they do not fit.
std::string unpack_elements(const Scanner& in, std::string bytes, const ir::Type& type);

}  // namespace kermes::import::text
