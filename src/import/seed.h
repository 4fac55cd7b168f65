// Where `rng` gets fresh numbers from. A program that has one takes a seed for each run. Every
// region is handed a seed in turn, and each op makes a key of that and its serial number.
#pragma once

#include "import/tree.h"
#include "ir/term.h"

namespace kermes::import {

bool needs_seed(const tree::Op& op);

// One that is unrelated to `seed`, for a loop's next trip.
ir::Term next_seed(ir::Term seed);

}  // namespace kermes::import
