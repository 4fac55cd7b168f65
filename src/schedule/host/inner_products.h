// A product with few rows or few columns, whose other operand is contiguous along the sum. Lanes
// run along the sum too, so that operand is read once, where it lies, and no lane is idle.
#pragma once

#include "schedule/gemm.h"
#include "schedule/host/loops.h"

namespace kermes::schedule::host {

// Writes nothing, and returns false, for any other product.
bool try_inner_products(Context& c, const Gemm& gemm);

}  // namespace kermes::schedule::host
