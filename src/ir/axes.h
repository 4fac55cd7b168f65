// Arithmetic on the axes along which devices are laid out: see devices.h.
#pragma once

#include "ir/devices.h"

namespace kermes::ir {

using Groups = std::vector<Dims>;  // Of ranks, all of one size.

// Among a dimension's axes, a factor that is not cut. [B, H] cut along H and then flattened has a
// gap of B before H's axes. A program's own shardings have none, and no list ends in one.
inline Axis gap(int64_t size) { return {0, size}; }
inline bool is_gap(Axis axis) { return axis.stride == 0; }
Axes with_gaps_merged(const Axes& axes);

Axes prime_axes(int64_t stride, int64_t size);  // The list that stands for an axis of any size.
int64_t extent(const Axes& axes);               // How many blocks they make.
int64_t span(const Axes& axes);                 // The same, if the gaps were cut too.
bool contains(const Axes& axes, Axis axis);
bool starts_with(const Axes& axes, const Axes& prefix);

// Whether `axes` has all of `part`, in the same places, and so only cuts its blocks further.
bool covers(const Axes& axes, const Axes& part);
// `axes` and more of a list that covers it, up to the first that depends on one of `taken`.
Axes extended(const Axes& axes, const Axes& wanted, const Axes& taken);

// Whether a step along one changes no coordinate along the others.
bool is_independent(Axis axis, const Axes& others);

int64_t coordinate(int64_t rank, const Axes& axes);
// The ranks that differ only along `axes`, each group in the order of its coordinates.
Groups groups_along(const Axes& axes, int64_t devices);

Sharding replicated(int64_t rank);
Axes axes_of(const Sharding& sharding);  // Those along which devices hold different things.
// Cuts an open dimension further, as far as it may be towards `wanted`. False if not at all.
bool refine(Sharding& sharding, int64_t dim, const Axes& wanted);
Dims local_dims(Dims dims, const Sharding& sharding);

}  // namespace kermes::ir
