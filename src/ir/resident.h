// A Resident runs a region inside one kernel, and has two forms beside that of grid.h.
//
// A batched one stacks its operands and results, and runs its region to the end for each item.
// A single one takes and gives its region's own types. It holds a loop of the program, which may be
// endless or may call the host, so its kernel can pause and be launched again: see plan/resident.h.
#pragma once

#include "ir/op.h"

namespace kermes::ir {

// One workgroup gets through this many elements in less than a launch's time.
inline constexpr int64_t kResidentElements = 4096;
// As steps_of counts them. Some tens of milliseconds on a card, at the most.
inline constexpr int64_t kStepsPerLaunch = 1 << 20;

bool is_batched(const Op& resident);  // A grid is too.
int64_t items_of(const Op& resident);
// A single Resident overwrites the large operands that come first, to make its first results.
size_t targets_of_resident(const Op& resident);

// How many elements an op touches each time that it runs, apart from those of its regions.
int64_t elements_touched(const Op& op);
// How often a workgroup has to take up so many elements.
int64_t steps_of(int64_t elements);

}  // namespace kermes::ir
