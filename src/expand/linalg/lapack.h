// From the LinearAlgebra op to a Lapack op, for a device that has that library.
#pragma once

#include "ir/builder.h"

namespace kermes::expand::linalg {

// Whether the library does it, and faster than the algorithms in this folder.
bool suits_lapack(const ir::Op& op);

ir::Values call_lapack(ir::Builder& b, const ir::Op& op);

}  // namespace kermes::expand::linalg
