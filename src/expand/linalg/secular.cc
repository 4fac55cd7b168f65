#include "expand/linalg/secular.h"

#include <cmath>

#include "expand/linalg/matrix.h"

namespace kermes::expand::linalg {
namespace {

using ir::Opcode;

// A root is nearer to its pole than half the gap by no more than kNudge^4, and a few octaves.
constexpr int kOctaves = 352;
// These leave an error of 0.4%. No pole is nearer than the origin, so each step of Newton's method
// then squares the relative error, whatever the weights.
constexpr int kBisections = 15;
constexpr int kNewtonSteps = 3;
// What nudges can add up to. A value that moves less stays as it was.
constexpr double kLeastShift = 0x1p-64;

// Each root has a row to itself, and is found as its offset from the nearer pole, its origin.
class Solver {
 public:
  explicit Solver(const Secular& problem) : p_(problem), weights_(squared(p_.z)) {
    Array place = p_.z.zeros(p_.places, 1).positions(kRows).convert(p_.z.element());
    below_ = pole_at(place);
    above_ = pole_at(place + 1);
  }

  Roots roots() {
    choose_origins();
    find_offsets();
    return {values(), vectors()};
  }

 private:
  // Past the last it is infinite.
  Pole pole_at(Array place) const {
    Array values = select(p_.poles.place == place, p_.poles.value, INFINITY);
    return {values.reduce(Opcode::Min, {kColumns}), place};
  }

  Array distance(const Pole& to, const Pole& from) const {
    Array difference = (to.value - from.value) + (to.place - from.place) * kNudge;
    return p_.is_squared ? difference * (to.nudged() + from.nudged()) : difference;
  }

  Array gaps(const Pole& origin, Array offset) const { return distance(p_.poles, origin) - offset; }

  // The function rises between poles. The last root is beyond them all, by their weight at most.
  void choose_origins() {
    Array is_last = above_.value == INFINITY;
    Array total = sum(weights_.broadcast({p_.z.dims()[0], p_.places, p_.z.width()}), kColumns);
    Array half = select(is_last, total, distance(above_, below_) * 0.5);
    Array is_low = is_last | (sum(weights_ / gaps(below_, half), kColumns) >= -1);
    origin_ = {select(is_low, below_.value, above_.value),
               select(is_low, below_.place, above_.place)};
    offset_ = select(is_low, half, -half) * std::ldexp(1, -kOctaves / 2);
  }

  // Bisects the offset's logarithm, and then takes Newton's steps. Where rounding hides the slope
  // they are wild, and are cut short: any offset thereabouts will do.
  void find_offsets() {
    Array stride = offset_.like(std::ldexp(1, kOctaves / 4));
    loop(kBisections + kNewtonSteps, {&offset_, &stride}, [&](Array step) {
      Array inverses = 1 / gaps(origin_, offset_), terms = weights_ * inverses;
      Array slope = sum(terms * inverses, kColumns);
      Array excess = (1 + sum(terms, kColumns)) / (offset_ * slope);
      Array bisected = select(excess > 0, 1 / stride, stride), reach = squared(stride);
      Array newton = max(min(1 - excess, reach), 1 / reach);
      offset_ = offset_ * select(step < kBisections, bisected, newton);
      stride = sqrt(stride);
    });
  }

  Array values() const {
    Array shift = offset_;
    if (p_.is_squared) shift = shift / (origin_.nudged() + sqrt(squared(origin_.nudged()) + shift));
    Array value = origin_.value + select(abs(shift) >= kLeastShift, shift, 0);
    return min(max(value, below_.value), above_.value);
  }

  // From the z for which the roots that were found are exact, by Loewner's formula.
  Array vectors() const {
    Array to_roots = gaps(origin_, offset_);
    Array to_poles = select(p_.poles.place != below_.place, distance(p_.poles, below_), -1);
    return p_.signs * sqrt((to_roots / to_poles).reduce(Opcode::Mul, {kRows})) / to_roots;
  }

  const Secular& p_;
  Array weights_;
  Pole below_, above_, origin_;
  Array offset_;
};

}  // namespace

Roots solve(const Secular& problem) { return Solver(problem).roots(); }

}  // namespace kermes::expand::linalg
