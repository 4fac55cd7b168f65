// Control flow that a card decides by itself. A guarded kernel does nothing if its guard, a Bool in
// the card's memory, is false. So the host can submit every branch of a short Case, and several
// trips of a loop, without waiting to learn which of them will run.
#pragma once

#include <span>

#include "plan/finish.h"

namespace kermes::plan {

// Replaces short Cases by their guarded branches, and makes short loops able to run ahead.
void add_guards(Draft& draft);

// The position of the guard, which is a last parameter that the body itself does not read.
std::optional<size_t> guard_of(const Fusion& fusion);

// Such a loop has no condition: the steps before it set the predicate, and so does the end of its
// body. Once the predicate is false, further trips change nothing.
inline bool may_run_ahead(const While& loop) { return !loop.trip_count && loop.condition.empty(); }

// The launches and copies of steps that do not wait for the host.
int64_t count_commands(std::span<const Step> steps);

}  // namespace kermes::plan
