// How a program gives back tensors of run-time sizes.
#pragma once

#include "ir/builder.h"

namespace kermes::import::bounded {

// What `main` returns for `results`. A constant size becomes part of the result's type. Any other
// is added to `sizes` and returned at the end, and its result has all its padding at the end.
ir::Values returned(ir::Builder& b, ir::Values results, std::vector<ir::RunTimeSize>& sizes);

}  // namespace kermes::import::bounded
