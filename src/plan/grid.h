// How far the items of a grid can run together, as its body has been planned.
#pragma once

#include "plan/plan.h"

namespace kermes::plan {

enum class Concurrency {
  Any,
  WithAtomics,  // Only where scatters are atomic.
  None,         // Some step writes the whole of a shared array, as the planner's copies do.
};

Concurrency concurrency_of(const Plan& body);

}  // namespace kermes::plan
