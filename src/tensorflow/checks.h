// XLA raises no errors: it clamps or drops a bad index, and divides by zero. So a small program
// checks the inputs of such an op on the device, and leaves a fault.
#pragma once

#include "tensorflow/kernel.h"

namespace kermes::tensorflow {

bool has_check(const Node& node);

// For an op that runs alone. If it writes to a variable, it first waits for its check and for those
// of its inputs. Any other op on a card leaves them to whoever uses its results: see suspects.h.
Kernel checked(const Node& node, Kernel kernel);

// KermesCheck, which runs another op's check within a cluster: see kermes/_tensorflow/checks.py.
void register_check_op();

}  // namespace kermes::tensorflow
