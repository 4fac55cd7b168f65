// How the model ranks the ways to write one kernel.
#pragma once

#include <algorithm>
#include <ranges>
#include <tuple>
#include <vector>

#include "cost/model.h"

namespace kermes::cost {

// The estimate by which tiles and splits are chosen. The published products were timed one by one,
// which added a few microseconds that may as well have been the kernels' own. Counting those keeps
// a choice from resting on differences that the timings could not show.
inline double seconds_alone(const Work& work, const kernel::Gpu& gpu) {
  constexpr double kTimingSeconds = 3.5e-6;
  return estimate(work, gpu).seconds() + kTimingSeconds;
}

// Fastest first. Of those that the model cannot tell from the best, the one that fetches least.
template <typename Choice>
void rank(std::vector<Choice>& choices, const kernel::Gpu& gpu, const auto& work_of) {
  constexpr double kResolution = 0.15;
  auto seconds = [&](const Choice& x) { return seconds_alone(work_of(x), gpu); };
  double least = std::ranges::min(choices | std::views::transform(seconds));
  std::ranges::stable_sort(choices, {}, [&](const Choice& x) {
    Work work = work_of(x);
    double own = seconds_alone(work, gpu);
    return std::tuple(std::max(own, least * (1 + kResolution)),
                      work.fetched_bytes * static_cast<double>(work.groups), own);
  });
}

}  // namespace kermes::cost
