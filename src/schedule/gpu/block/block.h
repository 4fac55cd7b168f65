// The block schedule: a grid whose values stay in registers, as Triton would have them. It takes
// blocks whose sizes are powers of two. Any other grid is written as a Resident, fusion by fusion.
#pragma once

#include "schedule/elements.h"
#include "schedule/gpu/block/workgroup.h"

namespace kermes::schedule::gpu::block {

struct Choice {
  int threads;
  int64_t budget;
  Findings findings;
};

// None if the schedule cannot take this Resident.
std::optional<Choice> choose(const ir::Op& resident, const kernel::Gpu& gpu);

void write(kernel::Builder& b, const plan::Fusion& fusion, const Arguments& arguments,
           const kernel::Gpu& gpu, const Choice& choice);

}  // namespace kermes::schedule::gpu::block
