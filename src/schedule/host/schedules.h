// The host's schedule for each anchor.
#pragma once

#include "schedule/host/loops.h"

namespace kermes::schedule::host {

void loop(Context& c);
void update(Context& c);
void scatter(Context& c);
void row_reduction(Context& c);
void reduction(Context& c);
void scan(Context& c);
void sort(Context& c);
void fourier(Context& c);
void attention(Context& c);
void attention_gradient(Context& c);
void contraction(Context& c);

}  // namespace kermes::schedule::host
