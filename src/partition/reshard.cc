// Steps that make the block smaller come first, then those that keep its size, and gathers last.
// So as little as possible is moved, and no block is larger than it must be.
#include "partition/reshard.h"

#include <algorithm>
#include <map>
#include <set>

#include "partition/sharding_rule.h"

namespace kermes::partition {

using namespace ir;

namespace {

Axes without(Axes axes, const Axes& others) {
  std::erase_if(axes, [&](Axis axis) { return contains(others, axis); });
  return axes;
}

class Resharder {
 public:
  Resharder(const LocalDevice& device, Block block, const Sharding& to)
      : device_(device), b_(device.b), x_(block.value), now_(std::move(block.sharding)), to_(to) {}

  Value run() {
    reorder(inverse(now_.order));
    while (slice() || reduce_scatter()) {
    }
    all_reduce();
    while (now_.dims != to_.dims) {
      if (!slice() && !pad_into_terms() && !permute_blocks() && !all_to_all()) all_gather();
    }
    if (Axes added = without(to_.unreduced, now_.unreduced); !added.empty()) {
      x_ = device_.or_zero(device_.offset(added, 1) == 0, {}, x_);
    }
    reorder(to_.order);
    return x_;
  }

 private:
  // The axes that a dimension is to be cut along next, for as long as they pass a test.
  Axes next_axes(int64_t dim, const auto& passes) const {
    const Axes& wanted = to_.dims[dim];
    if (!starts_with(wanted, now_.dims[dim])) return {};
    auto first = wanted.begin() + now_.dims[dim].size();
    return {first, std::find_if_not(first, wanted.end(), passes)};
  }

  void cut(int64_t dim, const Axes& axes) { now_.dims[dim] = joined(now_.dims[dim], axes); }

  RegionPtr sum() const {
    return binary_region(x_.element() == ElementType::Bool ? Opcode::Or : Opcode::Add,
                         x_.element());
  }

  bool slice() {
    for (int64_t dim = 0; dim < x_.rank(); ++dim) {
      Axes axes = next_axes(dim, [&](Axis axis) { return is_independent(axis, axes_of(now_)); });
      if (axes.empty()) continue;
      Dims sizes = x_.dims();
      sizes[dim] /= extent(axes);
      Values starts(x_.rank(), b_.constant({ElementType::I32}));
      starts[dim] = device_.offset(axes, sizes[dim]);
      x_ = b_.dynamic_slice(x_, starts, sizes);
      cut(dim, axes);
      return true;
    }
    return false;
  }

  bool reduce_scatter() {
    for (int64_t dim = 0; dim < x_.rank(); ++dim) {
      Axes axes = next_axes(dim, [&](Axis axis) { return contains(now_.unreduced, axis); });
      if (axes.empty()) continue;
      x_ = device_.along(axes).reduce_scatter(x_, dim, *sum());
      now_.unreduced = without(now_.unreduced, axes);
      cut(dim, axes);
      return true;
    }
    return false;
  }

  void all_reduce() {
    Axes axes = without(now_.unreduced, to_.unreduced);
    if (axes.empty()) return;
    std::ranges::sort(axes, std::greater{}, &Axis::stride);  // Neighbours stay neighbours.
    x_ = device_.along(axes).all_reduce(x_, *sum());
    now_.unreduced = without(now_.unreduced, axes);
  }

  // An array is the sum of its blocks, each in its place among zeros.
  bool pad_into_terms() {
    for (int64_t dim = 0; dim < x_.rank(); ++dim) {
      Axes& held = now_.dims[dim];
      if (held.empty() || !contains(to_.unreduced, held.back())) continue;
      Dims dims = x_.dims();
      dims[dim] *= held.back().size;
      Values starts(x_.rank(), b_.constant({ElementType::I32}));
      starts[dim] = device_.offset({held.back()}, x_.dims()[dim]);
      x_ = b_.update(b_.constant(additive_identity(x_.element()), dims), x_, starts);
      now_.unreduced.push_back(held.back());
      held.pop_back();
      return true;
    }
    return false;
  }

  // If the blocks have the right shape already, each only has to go to the right device. It must
  // not leave its group: along a manual axis, devices hold different arrays.
  bool permute_blocks() {
    if (!std::ranges::equal(now_.dims, to_.dims, {}, extent, extent)) return false;
    const Axes held = axes_of({now_.dims}), wanted = axes_of({to_.dims});
    const Axes added = without(wanted, held);
    if (!std::ranges::all_of(added, [&](Axis a) { return is_independent(a, held); })) return false;
    Groups pairs;
    for (const Dims& group : groups_along(joined(held, added), device_.devices)) {
      std::map<int64_t, Dims> givers;  // For each block, the devices that have it and want another.
      Dims takers;
      for (int64_t rank : group) {
        if (coordinate(rank, held) == coordinate(rank, wanted)) {
          pairs.push_back({rank, rank});
        } else {
          givers[coordinate(rank, held)].push_back(rank);
          takers.push_back(rank);
        }
      }
      for (int64_t rank : takers) {
        Dims& holders = givers[coordinate(rank, wanted)];
        pairs.push_back({holders.back(), rank});
        holders.pop_back();
      }
    }
    x_ = permute(b_, x_, std::move(pairs));
    now_.dims = to_.dims;
    return true;
  }

  bool all_to_all() {
    for (int64_t from = 0; from < x_.rank(); ++from) {
      Axes& held = now_.dims[from];
      for (int64_t to = 0; to < x_.rank(); ++to) {
        Axes axes = next_axes(to, [&](Axis axis) { return contains(held, axis); });
        if (axes.empty()) continue;
        Axes moved(std::ranges::find(held, axes[0]), held.end());
        if (!starts_with(axes, moved)) continue;
        x_ = device_.along(moved).all_to_all(x_, to, from);
        held.resize(held.size() - moved.size());
        cut(to, moved);
        return true;
      }
    }
    return false;
  }

  // Axes that are wanted on no dimension go first, since the others may yet be moved.
  void all_gather() {
    const Axes wanted = axes_of({to_.dims});
    std::optional<int64_t> astray;
    for (int64_t dim = 0; dim < x_.rank(); ++dim) {
      const Axes& held = now_.dims[dim];
      if (starts_with(to_.dims[dim], held)) continue;
      auto kept =
          std::find_if(held.rbegin(), held.rend(), [&](Axis a) { return contains(wanted, a); });
      if (kept != held.rbegin()) return gather(dim, kept - held.rbegin());
      astray = dim;
    }
    gather(astray.value(), 1);
  }

  void gather(int64_t dim, int64_t count) {
    Axes& held = now_.dims[dim];
    x_ = device_.along({held.end() - count, held.end()}).all_gather(x_, dim);
    held.resize(held.size() - count);
  }

  // Sends each partition's block to the one that `order` names.
  void reorder(const Dims& order) {
    if (order.empty()) return;
    Groups pairs;
    for (int64_t rank = 0; rank < device_.devices; ++rank) {
      int64_t partition = rank % std::ssize(order);
      pairs.push_back({rank, rank - partition + order[partition]});
    }
    x_ = permute(b_, x_, std::move(pairs));
  }

  const LocalDevice& device_;
  Builder& b_;
  Value x_;
  Sharding now_;
  const Sharding& to_;
};

// A dimension as several, in none of which either list has a gap.
struct Split {
  Split(int64_t size, const Axes& a, const Axes& b) {
    std::set<int64_t> ends{size};
    for (const Axes& axes : {a, b}) {
      for (int64_t above = 1; Axis axis : axes) {
        above *= axis.size;
        if (is_gap(axis)) ends.insert(above);
      }
    }
    Dims sizes;
    for (int64_t end : ends) sizes.push_back(end / product(sizes));
    ShardingRule rule = alike(sizes, 1);
    Dims factors = sequence(0, std::ssize(sizes));
    auto fits = [&](const Axes& axes, Cuts& cuts) {
      cuts.resize(sizes.size());
      rule.project(axes, factors, cuts);
      return rule.axes_of(factors, cuts) == axes;
    };
    if (product(sizes) == size && fits(a, first) && fits(b, second)) dims = sizes;
  }

  Dims dims;  // Empty if there is no such way.
  Cuts first, second;
};

// A sharding to pass through if `dim` cannot be split. Its axes wait on another, if one has room.
Sharding detour(const Dims& dims, int64_t dim, const Sharding& from, const Sharding& to) {
  Sharding via{to.dims, to.unreduced};
  Axes& axes = via.dims[dim];
  auto parting = std::ranges::mismatch(axes, from.dims[dim]).in1;
  const Axes displaced = axes_of({{Axes(parting, axes.end())}});
  axes = with_gaps_merged({axes.begin(), parting});
  for (int64_t other : complement({dim}, std::ssize(dims))) {
    Axes more = joined(via.dims[other], displaced);
    if (dims[other] % span(more) == 0 &&
        std::ranges::none_of(joined(more, from.dims[other]), is_gap)) {
      via.dims[other] = more;
      break;
    }
  }
  return via;
}

}  // namespace

bool is_same_sharding(const Sharding& a, const Sharding& b) {
  return a.dims == b.dims && a.order == b.order &&
         std::ranges::is_permutation(a.unreduced, b.unreduced);
}

Value reshard(const LocalDevice& device, Block block, const Sharding& to) {
  if (is_same_sharding(block.sharding, to)) return block.value;
  Dims whole, split_whole;
  for (int64_t dim = 0; dim < block.value.rank(); ++dim) {
    whole.push_back(block.value.dims()[dim] * extent(block.sharding.dims[dim]));
  }
  if (product(whole) == 0) return device.b.reshape(block.value, local_dims(whole, to));

  Sharding split_from = block.sharding, split_to = to;
  split_from.dims = split_to.dims = {};
  for (int64_t dim = 0; dim < std::ssize(whole); ++dim) {
    Split split(whole[dim], block.sharding.dims[dim], to.dims[dim]);
    if (split.dims.empty()) {
      Sharding via = detour(whole, dim, block.sharding, to);
      return reshard(device, {reshard(device, block, via), via}, to);
    }
    split_whole = joined(split_whole, split.dims);
    split_from.dims = joined(split_from.dims, split.first);
    split_to.dims = joined(split_to.dims, split.second);
  }
  Value x = device.b.reshape(block.value, local_dims(split_whole, split_from));
  x = Resharder(device, {x, split_from}, split_to).run();
  return device.b.reshape(x, local_dims(whole, to));
}

}  // namespace kermes::partition
