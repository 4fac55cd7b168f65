// Flash decoding: a few queries fill a card if each workgroup takes a part of the keys.
#pragma once

#include "ir/attention.h"

namespace kermes::passes {

// The op's first result, as F32[batch, queries, features]. `parts` divides the keys. The op has no
// bounds, and its weight leaves out no key.
ir::Value attend_in_parts(ir::Builder& b, ir::Attention op, int64_t parts);

}  // namespace kermes::passes
