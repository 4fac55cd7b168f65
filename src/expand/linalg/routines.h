// From the LinearAlgebra op to the algorithms in this folder.
#pragma once

#include "ir/builder.h"

namespace kermes::expand::linalg {

ir::Values run_routine(ir::Builder& b, const ir::Op& op, bool launches_are_costly);

}  // namespace kermes::expand::linalg
