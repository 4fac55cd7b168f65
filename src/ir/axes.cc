#include "ir/axes.h"

#include <algorithm>
#include <utility>

namespace kermes::ir {

Axes with_gaps_merged(const Axes& axes) {
  Axes merged;
  int64_t skipped = 1;
  for (Axis axis : axes) {
    if (is_gap(axis)) {
      skipped *= axis.size;
      continue;
    }
    if (skipped > 1) merged.push_back(gap(std::exchange(skipped, 1)));
    merged.push_back(axis);
  }
  return merged;
}

Axes prime_axes(int64_t stride, int64_t size) {
  Axes axes;
  for (int64_t prime = 2; size > 1; ++prime) {
    while (size % prime == 0) axes.push_back({stride * (size /= prime), prime});
  }
  return axes;
}

int64_t extent(const Axes& axes) {
  int64_t count = 1;
  for (Axis axis : axes) count *= is_gap(axis) ? 1 : axis.size;
  return count;
}

int64_t span(const Axes& axes) {
  int64_t count = 1;
  for (Axis axis : axes) count *= axis.size;
  return count;
}

bool contains(const Axes& axes, Axis axis) { return std::ranges::count(axes, axis) > 0; }

bool starts_with(const Axes& axes, const Axes& prefix) {
  return std::ranges::mismatch(axes, prefix).in2 == prefix.end();
}

bool covers(const Axes& axes, const Axes& part) {
  Axes shared = axes;
  for (Axis& axis : shared) axis = contains(part, axis) ? axis : gap(axis.size);
  return with_gaps_merged(shared) == part;
}

Axes extended(const Axes& axes, const Axes& wanted, const Axes& taken) {
  if (wanted == axes || !covers(wanted, axes)) return axes;
  Axes more = wanted;
  bool is_blocked = false;
  for (Axis& axis : more) {
    if (contains(axes, axis)) continue;
    is_blocked |= !is_independent(axis, taken);
    if (is_blocked) axis = gap(axis.size);
  }
  return with_gaps_merged(more);
}

bool is_independent(Axis axis, const Axes& others) {
  auto is_within = [](Axis minor, Axis major) {
    return is_gap(minor) || is_gap(major) || major.stride % (minor.stride * minor.size) == 0;
  };
  return std::ranges::all_of(
      others, [&](Axis other) { return is_within(axis, other) || is_within(other, axis); });
}

int64_t coordinate(int64_t rank, const Axes& axes) {
  int64_t index = 0;
  for (auto [stride, size] : axes) index = index * size + rank / stride % size;
  return index;
}

Groups groups_along(const Axes& axes, int64_t devices) {
  Groups groups;
  for (int64_t first = 0; first < devices; ++first) {
    if (coordinate(first, axes) != 0) continue;
    Dims& group = groups.emplace_back(extent(axes), first);
    for (int64_t member = 0; member < std::ssize(group); ++member) {
      int64_t rest = member;
      for (auto axis = axes.rbegin(); axis != axes.rend(); rest /= axis++->size) {
        group[member] += rest % axis->size * axis->stride;
      }
    }
  }
  return groups;
}

Sharding replicated(int64_t rank) { return {.dims = std::vector<Axes>(rank)}; }

Axes axes_of(const Sharding& sharding) {
  Axes all = sharding.unreduced;
  for (const Axes& axes : sharding.dims) all.insert(all.end(), axes.begin(), axes.end());
  std::erase_if(all, is_gap);
  return all;
}

bool refine(Sharding& sharding, int64_t dim, const Axes& wanted) {
  Axes& axes = sharding.dims[dim];
  if (wanted.empty() || !contains(sharding.open, dim)) return false;
  Axes more = extended(axes, wanted, joined(axes_of(sharding), sharding.replicated));
  return std::exchange(axes, more) != more;
}

Dims local_dims(Dims dims, const Sharding& sharding) {
  for (size_t dim = 0; dim < dims.size(); ++dim) dims[dim] /= extent(sharding.dims[dim]);
  return dims;
}

}  // namespace kermes::ir
