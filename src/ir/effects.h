// A CustomCall may have effects. Send and Recv always do, and name a channel of the client's in
// their attribute. Send hands its one operand to the host, and has no result; Recv has no operand,
// and gives the one array that the host supplies. Every pass keeps ops with effects, and keeps them
// in order, so they need no tokens.
#pragma once

#include "ir/op.h"

namespace kermes::ir {

// Also true of a loop or a branch that holds such an op.
bool has_effects(const Op& op);
bool has_effects(const Region& region);

}  // namespace kermes::ir
