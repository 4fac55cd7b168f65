// A product of f32 is computed in f32, unless the program allows less and a card's matrix cores
// gain by it. An algorithm of one bf16 or f16 product rounds the operands. TF32, three bf16
// products and Precision.HIGH split each into a high and a low bf16, and leave out the product of
// the low parts.
#pragma once

#include "passes/pipeline.h"

namespace kermes::passes {

bool allows_less(const ir::Op& op);

ir::RegionPtr apply_dot_algorithms(const ir::Region& region, const Options& options);

}  // namespace kermes::passes
