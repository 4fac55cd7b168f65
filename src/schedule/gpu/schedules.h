// The schedule for each anchor, on any GPU.
#pragma once

#include "schedule/gpu/context.h"

namespace kermes::schedule::gpu {

void loop(Context& c);
void bundle(Context& c);
void update(Context& c);
void scatter(Context& c);
void row_reduction(Context& c);
void reduction(Context& c);
void scan(Context& c);
void sort(Context& c);
void fourier(Context& c);
void attention(Context& c);
void attention_gradient(Context& c);
void contraction(Context& c, int choice);
int contraction_choices(const plan::Fusion& fusion, const kernel::Gpu& gpu);
// The most that it can use within a Resident.
int contraction_threads(const plan::Fusion& fusion, const kernel::Gpu& gpu);

// Whether a Scatter's combiner ignores what was there, so that whichever update lands last may
// stay.
bool overwrites(const ir::Op& scatter);
void scatter_atomically(kernel::Builder& b, Elements& elements, const ir::Op& op,
                        const kernel::ArrayRef& target, const Elements::Scattered& to);

}  // namespace kermes::schedule::gpu
