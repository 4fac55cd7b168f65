// An event that stands for several.
#pragma once

#include <vector>

#include "runtime/event.h"

namespace kermes::runtime {

// Finishes `joined`, which is pending, when all of `parts` are done or as soon as one has failed.
void finish_after(const std::vector<Event>& parts, const Event& joined);

}  // namespace kermes::runtime
