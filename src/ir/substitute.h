// A rewrite in which one new op may stand for several old ones, and may read values that the old
// region computes after them.
#pragma once

#include <functional>
#include <unordered_map>

#include "ir/builder.h"

namespace kermes::ir {

struct Substitution {
  using Copy = std::function<Value(Value)>;  // From the old region to the new.

  Values replaced;
  std::function<Values(Builder&, const Copy&)> write;  // Gives a value for each of those.
};

// Ops keep their order, except that what a substitution reads moves up to come before it. Null if
// that would make a value depend on itself, or change the order of effects.
RegionPtr substitute(const Region& region, const std::vector<Substitution>& substitutions);

// The region, with `pass` applied to the regions of each While and Case. A pass that substitutes
// sees one region at a time, so it begins with this.
RegionPtr with_bodies_rewritten(const Region& region,
                                const std::function<RegionPtr(const Region&)>& pass);

// Adds to `b` the ops that make `x` from the values in `known`, and then knows those too.
Value recompute(Builder& b, Value x, std::unordered_map<Value, Value>& known);

// Whether `op` is among what `values` are computed from.
bool depends_on(Values values, const Op& op);

}  // namespace kermes::ir
