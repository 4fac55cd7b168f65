// One op, on a device's blocks.
#pragma once

#include "partition/choice.h"
#include "partition/local_device.h"

namespace kermes::partition {

// `operands` are sharded as `choice` asks, and the results are as it says. Partial sums may
// have a wider type than the op's, for the caller to round once it has added them up.
ir::Values local_op(const LocalDevice& device, const ir::Op& op, ir::Values operands,
                    const Choice& choice);

}  // namespace kermes::partition
