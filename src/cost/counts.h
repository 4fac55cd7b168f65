// What a fusion must do, however it is scheduled and on whatever device.
#pragma once

#include "plan/plan.h"

namespace kermes::cost {

// A While's, also if it counts them down itself, as a long loop in a Resident does to pause.
std::optional<int64_t> known_trips(const ir::Op& loop);

// A multiply-add is two, and any other element-wise op one. Attention counts in full, whatever its
// mask lets it skip. A loop whose trips depend on data counts once.
double count_flops(const ir::Region& region);

// Its operands and results, once each. A slice or a gather counts what it takes, and an update in
// place what it changes.
double count_bytes(const plan::Fusion& fusion);

}  // namespace kermes::cost
