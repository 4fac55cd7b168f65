// Fits the model's constants to half of a table of timings, and judges them on the other half.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

namespace kermes::cost {

template <typename Timing>
std::vector<Timing> half_of(const std::vector<Timing>& all, bool is_held_out) {
  std::vector<Timing> half;
  for (size_t i = is_held_out; i < all.size(); i += 2) half.push_back(all[i]);
  return half;
}

// Each estimate over its measured time.
using Ratios = std::function<std::vector<double>()>;

struct Unknown {
  double* value;
  double guess;
};

// Least squares on the logarithms. A constant that the timings say little of stays near its guess.
inline void fit(const std::vector<Unknown>& unknowns, const Ratios& ratios) {
  constexpr double kWeightOfGuess = 0.1;  // In timings.
  auto loss = [&] {
    double sum = 0;
    for (double ratio : ratios()) sum += std::pow(std::log(ratio), 2);
    for (auto [value, guess] : unknowns)
      sum += kWeightOfGuess * std::pow(std::log(*value / guess), 2);
    return sum;
  };
  for (auto [value, guess] : unknowns) *value = guess;
  double best = loss();
  for (double step = 2; step > 1.001;) {
    double before = best;
    for (auto [value, guess] : unknowns) {
      for (double factor : {step, 1 / step}) {
        *value *= factor;
        if (loss() >= best) *value /= factor;
        best = std::min(best, loss());
      }
    }
    if (best > before * (1 - 1e-9)) step = std::sqrt(step);
  }
}

struct Errors {
  explicit Errors(std::vector<double> ratios) {
    for (double& x : ratios) x = std::abs(x - 1);
    std::ranges::sort(ratios);
    median = ratios[ratios.size() / 2];
    worst = ratios.back();
  }

  double median, worst;
};

}  // namespace kermes::cost
