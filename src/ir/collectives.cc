#include "ir/collectives.h"

#include <algorithm>

#include "ir/rewrite.h"
#include "ir/sums.h"
#include "support/arithmetic.h"

namespace kermes::ir {
namespace {

using enum Routing::Pattern;

// If a member would receive more than this in one round, two rounds that move less are quicker.
constexpr int64_t kOneRoundBytes = 32 << 10;

Value annotate(Builder& b, Opcode opcode, Value x, Dims dims, Sharding sharding) {
  auto attribute = std::make_shared<const Sharding>(std::move(sharding));
  return b.add({opcode, {x}, {{x.element(), std::move(dims)}}, attribute}).result();
}

Value exchange(Builder& b, Value x, Routing routing) {
  Type type = x.type();
  if (routing.pattern == Gather) type.dims.insert(type.dims.begin(), routing.groups[0].size());
  if (routing.pattern == Scatter) type.dims.erase(type.dims.begin());
  bool is_alone = routing.pattern != Permute && routing.groups[0].size() == 1;
  if (is_alone || type.size() == 0) return b.reshape(x, type.dims);
  auto attribute = std::make_shared<const Routing>(std::move(routing));
  return b.add({Opcode::Exchange, {x}, {type}, attribute}).result();
}

Dims row_dims(Value rows) { return {rows.dims().begin() + 1, rows.dims().end()}; }

// Moving past dimensions of size 1 is a reshape, which an exchange takes without a copy.
Value move_dimension(Builder& b, Value x, int64_t from, int64_t to) {
  Dims order = complement({from}, x.rank());
  order.insert(order.begin() + to, from);
  Dims passed(x.dims().begin() + std::min(from, to), x.dims().begin() + std::max(from, to) + 1);
  return product(passed) == x.dims()[from] ? b.reshape(x, pick(x.dims(), order))
                                           : b.transpose(x, order);
}

// Row i is block i along `dim`.
Value split_into_rows(Builder& b, Value x, int64_t dim, int64_t count) {
  Dims dims = x.dims();
  dims[dim] /= count;
  dims.insert(dims.begin() + dim, count);
  return move_dimension(b, b.reshape(x, dims), dim, 0);
}

Value join_rows(Builder& b, Value rows, int64_t dim) {
  Dims dims = row_dims(rows);
  dims[dim] *= rows.dims()[0];
  return b.reshape(move_dimension(b, rows, 0, dim), dims);
}

// All the elements, in `count` equal rows that may end in padding.
Value deal(Builder& b, Value x, int64_t count) {
  int64_t size = x.type().size(), length = ceil_div(size, count);
  if (size % count != 0) {
    x = b.pad(b.reshape(x, {size}), b.constant({x.element()}), {{0}, {count * length - size}, {0}});
  }
  return b.reshape(x, {count, length});
}

Value undeal(Builder& b, Value rows, const Dims& dims) {
  int64_t size = rows.type().size();
  if (size != product(dims)) rows = b.slice(b.reshape(rows, {size}), {0}, {product(dims)});
  return b.reshape(rows, dims);
}

// A tree of element-wise ops, so its order is the same on every kind of device. Narrow floats come
// out in f32.
Value combine(Builder& b, Value rows, const Region& combiner) {
  constexpr ElementType kWide = ElementType::F32;
  RegionPtr wide = rounds_below(combiner, kWide) ? widened(combiner, kWide) : nullptr;
  if (wide) rows = widened(b, rows, kWide);
  auto part = [&](int64_t begin, int64_t end) {
    Dims row = row_dims(rows);
    return b.slice(rows, joined({begin}, Dims(row.size())), joined({end}, row));
  };
  for (int64_t count = rows.dims()[0]; count > 1; count = rows.dims()[0]) {
    int64_t half = count / 2;
    Value pairs = map_scalars(b, wide ? *wide : combiner, {part(0, half), part(half, 2 * half)})[0];
    rows = count % 2 == 0 ? pairs : b.concatenate({pairs, part(count - 1, count)}, 0);
  }
  return b.reshape(rows, row_dims(rows));
}

// How many members in a row share a machine, if it is that many throughout. Otherwise 1.
int64_t run_length(const Groups& groups, const Dims& machines) {
  const Dims first = pick(machines, groups[0]);
  int64_t length = 1;
  while (length < std::ssize(first) && first[length] == first[0]) ++length;
  for (const Dims& group : groups) {
    for (int64_t i = 0; i < std::ssize(group); ++i) {
      if (machines[group[i]] != machines[group[i - i % length]]) return 1;
    }
  }
  return first.size() % length == 0 ? length : 1;
}

}  // namespace

Value device_rank(Builder& b) { return b.add({Opcode::Rank, {}, {{ElementType::I32}}}).result(); }

Value shard(Builder& b, Value x, Sharding sharding) {
  return annotate(b, Opcode::Shard, x, x.dims(), std::move(sharding));
}

Value to_local(Builder& b, Value x, Sharding manual) {
  Dims dims = local_dims(x.dims(), manual);
  return annotate(b, Opcode::Local, x, std::move(dims), std::move(manual));
}

Value to_global(Builder& b, Value x, Sharding manual) {
  Dims dims = x.dims();
  for (int64_t dim = 0; dim < x.rank(); ++dim) dims[dim] *= extent(manual.dims[dim]);
  return annotate(b, Opcode::Global, x, std::move(dims), std::move(manual));
}

const Sharding& sharding_of(const Op& op) { return *op.get<ShardingPtr>(); }
const Routing& routing_of(const Op& op) { return *op.get<RoutingPtr>(); }

Value permute(Builder& b, Value x, Groups pairs) {
  if (std::ranges::all_of(pairs, [](const Dims& pair) { return pair[0] == pair[1]; })) return x;
  return exchange(b, x, {Permute, std::move(pairs), "collective-permute"});
}

Collective::Collective(Builder& b, Groups groups, const Dims& machines)
    : b_(b), groups_(std::move(groups)) {
  int64_t length = machines.empty() ? 1 : run_length(groups_, machines);
  if (length == 1 || length == members()) return;
  for (const Dims& group : groups_) {
    size_t first = across_machines_.size();
    across_machines_.resize(first + length);
    for (int64_t i = 0; i < members(); ++i) {
      if (i % length == 0) within_machines_.emplace_back();
      within_machines_.back().push_back(group[i]);
      across_machines_[first + i % length].push_back(group[i]);
    }
  }
}

Value Collective::gather_rows(Value x, const char* name) const {
  if (within_machines_.empty()) return exchange(b_, x, {Gather, groups_, name});
  Value from_afar = exchange(b_, x, {Gather, across_machines_, name});
  Value by_neighbour = exchange(b_, from_afar, {Gather, within_machines_, name});
  return b_.reshape(move_dimension(b_, by_neighbour, 0, 1), joined({members()}, x.dims()));
}

Value Collective::reduce_rows(Value rows, const Region& combiner, const char* name) const {
  auto stage = [&](Value x, const Groups& groups) {
    return combine(b_, exchange(b_, x, {AllToAll, groups, name}), combiner);
  };
  ElementType type = rows.element();
  if (within_machines_.empty()) return b_.convert(stage(rows, groups_), type);
  Dims grid{std::ssize(across_machines_[0]), std::ssize(within_machines_[0])};
  Value by_neighbour = move_dimension(b_, b_.reshape(rows, joined(grid, row_dims(rows))), 1, 0);
  Value of_machine = stage(by_neighbour, within_machines_);
  if (!has_short_range(type)) of_machine = b_.convert(of_machine, type);
  return b_.convert(stage(of_machine, across_machines_), type);
}

bool Collective::is_worth_two_rounds(Value x) const {
  return members() > 2 && x.type().bytes() > kOneRoundBytes / members();
}

Value Collective::all_gather(Value x, int64_t dim) const {
  return join_rows(b_, gather_rows(x, "all-gather"), dim);
}

Value Collective::reduce_scatter(Value x, int64_t dim, const Region& combiner) const {
  return reduce_rows(split_into_rows(b_, x, dim, members()), combiner, "reduce-scatter");
}

Value Collective::all_reduce(Value x, const Region& combiner) const {
  const char* name = "all-reduce";
  if (!is_worth_two_rounds(x))
    return b_.convert(combine(b_, gather_rows(x, name), combiner), x.element());
  Value share = reduce_rows(deal(b_, x, members()), combiner, name);
  return undeal(b_, gather_rows(share, name), x.dims());
}

Value Collective::all_to_all(Value x, int64_t split_dim, int64_t concat_dim) const {
  Value rows = split_into_rows(b_, x, split_dim, members());
  return join_rows(b_, exchange(b_, rows, {AllToAll, groups_, "all-to-all"}), concat_dim);
}

Value Collective::broadcast(Value x) const {
  const char* name = "collective-broadcast";
  if (is_worth_two_rounds(x)) {
    Value share = exchange(b_, deal(b_, x, members()), {Scatter, groups_, name});
    return undeal(b_, gather_rows(share, name), x.dims());
  }
  Groups pairs;
  for (const Dims& group : groups_) {
    for (int64_t member : group) pairs.push_back({group[0], member});
  }
  return members() == 1 ? x : exchange(b_, x, {Permute, std::move(pairs), name});
}

}  // namespace kermes::ir
