// A grid is a Resident whose items share whole arrays, as the steps of a Pallas kernel do.
//
// Its body takes each result's array, then those that it only reads, and then the item's number. It
// returns the first of these, changed by Updates and Scatters. No item may touch an element that
// another writes, unless both only scatter into it with one commutative combiner.
//
// The operands are the same, but the last is the list of all the numbers, and results that start
// with arbitrary contents have none. Those come after the others.
#pragma once

#include "ir/builder.h"

namespace kermes::ir {

// `operands` lack the numbers.
Op make_grid(Builder& b, Values operands, RegionPtr body, int64_t items);

bool is_grid(const Op& op);
bool takes_its_operands(const Op& grid);  // Whether its body's parameters are as above.
size_t targets_of_grid(const Op& grid);   // How many results start as an operand.

// Whether it is a Scatter whose combiner reads what was there.
bool accumulates(const Op& op);

// The same items, one after the other in a While.
Values grid_as_loop(Builder& b, const Op& grid);

}  // namespace kermes::ir
