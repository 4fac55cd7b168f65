// Exchanges that overlap kernels. An exchange is under way from its own step until the next that
// depends on it, so the order of the steps says how much may run beside it.
#pragma once

#include "plan/plan.h"

namespace kermes::plan {

// Whether `step`, which is a later one of the same list, must wait for the exchange. So must the
// end of that list.
bool waits_for(const Step& step, const Exchange& exchange);

// Starts exchanges early and their readers late, unless that takes much more memory. Exchanges keep
// their order, which other devices rely on.
void overlap_exchanges(Plan& plan);

}  // namespace kermes::plan
