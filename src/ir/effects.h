// Send and Recv have effects, as may a CustomCall. The two name a channel of the client's in their
// attribute. Send hands its one operand to the host, and has no result; Recv has no operand, and
// gives the one array that the host supplies. Every pass keeps them, and keeps them in order, so
// tokens need not tie them.
#pragma once

#include "ir/op.h"

namespace kermes::ir {

// Also true of a loop or a branch that holds such an op.
bool has_effects(const Op& op);
bool has_effects(const Region& region);

}  // namespace kermes::ir
