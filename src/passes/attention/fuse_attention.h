// Frameworks send attention as two dots with a softmax between them, whose scores grow with the
// square of the length. This makes flash attention of them (ir/attention.h), and of what autodiff
// has made of them (ir/attention_gradient.h), so that no score is stored. Where anything else needs
// the scores or the probabilities, the ops are left as they are.
#pragma once

#include "passes/pipeline.h"

namespace kermes::passes {

ir::RegionPtr fuse_attention(const ir::Region& region, const Options& options);

}  // namespace kermes::passes
