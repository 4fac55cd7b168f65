#include "passes/split_long_sums.h"

#include <algorithm>
#include <cmath>

#include "ir/dot.h"
#include "ir/rewrite.h"
#include "ir/scan.h"
#include "ir/sums.h"
#include "support/arithmetic.h"

namespace kermes::passes {

using namespace ir;

namespace {

// Below this many terms in all, a second kernel costs more than it gains.
constexpr int64_t kMinTerms = 1 << 15;
constexpr double kClearGain = 0.8, kCostOfPadding = 3;
// On the host a Dot is split only if its depth is at least kMinDepth, and kMinSkinniness times the
// side of a square with as many elements as its result.
constexpr double kMinDepth = 2048, kMinSkinniness = 8;
// Each part of a Scatter needs a copy of the result, which pays from this many updates an element.
constexpr int64_t kMinUpdatesOfACopy = 4;
constexpr int64_t kMaxContenders = 256;  // For each element of a copy.

// What one kind of sum needs: how much of a device 16 of its results can fill, counted in the
// results of a column reduction; the shortest part worth having; and the longest that one
// thread or workgroup should take.
struct SplitPolicy {
  int64_t fill_per_16_results, min_part, max_part;
};
constexpr SplitPolicy kColumns{16, 64, 1 << 14};
constexpr SplitPolicy kRows{16 * 256, 1 << 14,
                            1 << 16};           // A whole workgroup or thread shares a row.
constexpr SplitPolicy kTiles{1, 256, 1 << 19};  // Each thread keeps a tile of results.

// How many parts to cut each summed dimension into, outermost first. Empty for no split.
Dims spread_parts(const Dims& summed, int64_t wanted) {
  Dims parts;
  for (int64_t size : summed) {
    // Padding costs a test for each term, so it is for long dimensions with no fitting divisor.
    int64_t divisor = largest_divisor(size, wanted);
    parts.push_back(8 * divisor < wanted && size >= 8 * wanted ? wanted : divisor);
    wanted /= parts.back();
  }
  return product(parts) > 1 ? parts : Dims{};
}

Dims choose_parts(const Dims& summed, int64_t results, SplitPolicy policy,
                  int64_t parallel_results) {
  int64_t length = product(summed);
  if (results * length < kMinTerms) return {};
  int64_t to_fill = ceil_div(16 * parallel_results, results * policy.fill_per_16_results);
  int64_t wanted =
      std::max({std::min(to_fill, length / policy.min_part), length / policy.max_part, int64_t{1}});
  return spread_parts(summed, wanted);
}

// Turns each of `dims` into [parts, rest], after padding it to a multiple of its parts.
Value cut(Builder& b, Value x, Value fill, const Dims& dims, const Dims& parts) {
  Padding padding{Dims(x.rank()), Dims(x.rank()), Dims(x.rank())};
  Dims sizes;
  for (int64_t dim = 0; int64_t size : x.dims()) {
    if (int64_t at = position(dims, dim); at >= 0) {
      padding.high[dim] = round_up(size, parts[at]) - size;
      sizes.insert(sizes.end(), {parts[at], ceil_div(size, parts[at])});
    } else {
      sizes.push_back(size);
    }
    ++dim;
  }
  // A scatter's indices may have no components, and no op may read an empty array.
  if (x.type().size() == 0) return b.constant(Scalar{x.type().element}, sizes);
  return b.reshape(b.pad(x, fill, padding), sizes);
}

Dims parts_of_reduce(const Op& op, int64_t parallel_results) {
  const Dims& reduced = op.get<ReducedDims>().dims;
  const Dims& dims = op.operands[0].dims();
  bool is_rows = contains(reduced, std::ssize(dims) - 1);
  return choose_parts(pick(dims, reduced), op.type().size(), is_rows ? kRows : kColumns,
                      parallel_results);
}

Dims parts_of_scan(const Op& op, int64_t parallel_results) {
  const Dims& dims = op.type().dims;
  return choose_parts({dims[1]}, dims[0] * dims[2], dims[2] == 1 ? kRows : kColumns,
                      parallel_results);
}

// The split that a card's cost model likes best. The model is rough, so a split must clearly gain.
Dims cheapest_parts(const Op& op, const Options& options) {
  DotLabels labels(op);
  ProductSizes sizes{op.operands[0].element(),       accumulator_type(op),
                     labels.extent(labels.batch),    labels.extent(labels.lhs_only),
                     labels.extent(labels.rhs_only), labels.extent(labels.summed)};
  if (sizes.depth < 2 * kTiles.min_part) return {};
  Dims best;
  double least =
      sizes.depth > kTiles.max_part ? INFINITY : kClearGain * options.product_seconds(sizes, 1);
  for (int64_t wanted = std::max<int64_t>(2, ceil_div(sizes.depth, kTiles.max_part));
       wanted * kTiles.min_part <= sizes.depth; wanted *= 2) {
    Dims parts = spread_parts(pick(labels.sizes, labels.summed), wanted);
    double seconds = options.product_seconds(sizes, product(parts));
    // Padding copies both operands, which may take several times as long as the product.
    if (sizes.depth % product(parts) != 0) seconds *= kCostOfPadding;
    if (parts.empty() || seconds >= least) continue;
    least = seconds;
    best = parts;
  }
  return best;
}

Dims parts_of_dot(const Op& op, int64_t parallel_results) {
  DotLabels labels(op);
  // Small tiles fill the device too, and keep the epilogue. Only a skinny product needs more.
  double depth = static_cast<double>(labels.extent(labels.summed));
  if (depth < std::max(kMinDepth, kMinSkinniness * std::sqrt(op.type().size()))) return {};
  return choose_parts(pick(labels.sizes, labels.summed), op.type().size(), kTiles,
                      parallel_results);
}

std::optional<Scalar> identity_of_scatter(const Op& op) {
  auto opcode = binary_opcode(*op.regions[0]);
  return opcode ? identity_of(*opcode, op.type().element) : std::nullopt;
}

// How many copies of a result keep the atomics on it from queueing.
int64_t copies_against_contention(const Op& op, const Options& options) {
  if (!options.scatters_contend || !is_f32_sum(*op.regions[0])) return 0;
  return op.operands.back().type().size() / op.type().size() / kMaxContenders;
}

Dims parts_of_scatter(const Op& op, const Options& options) {
  const auto& map = op.get<Indexing>();
  if (map.unique || !identity_of_scatter(op)) return {};
  if (int64_t copies = copies_against_contention(op, options); copies > 1) return {copies};
  if (!map.window_dims.empty() || !map.index_batch_dims.empty()) return {};
  SplitPolicy policy{kRows.fill_per_16_results,
                     std::max(kRows.min_part, kMinUpdatesOfACopy * op.type().size()), INT64_MAX};
  return choose_parts({op.operands.back().type().size()}, 1, policy, options.parallel_results);
}

Dims parts_of(const Op& op, const Options& options) {
  switch (op.opcode) {
    case Opcode::Reduce:
      return parts_of_reduce(op, options.parallel_results);
    case Opcode::Scan:
      return parts_of_scan(op, options.parallel_results);
    case Opcode::Dot:
      return options.product_seconds ? cheapest_parts(op, options)
                                     : parts_of_dot(op, options.parallel_results);
    case Opcode::Scatter:
      return parts_of_scatter(op, options);
    default:
      return {};
  }
}

Values split_reduce(Builder& b, const Op& op, const Dims& parts) {
  const Dims& reduced = op.get<ReducedDims>().dims;
  // A partial result keeps the place of the dimension that it is a part of.
  Dims within_parts;
  for (int64_t dim : reduced) within_parts.push_back(dim + std::ssize(within_parts) + 1);
  Values inputs, inits(op.operands.begin() + op.types.size(), op.operands.end());
  for (size_t i = 0; i < inits.size(); ++i)
    inputs.push_back(cut(b, op.operands[i], inits[i], reduced, parts));
  return b.reduce(b.reduce(inputs, inits, within_parts, op.regions[0]), inits, reduced,
                  op.regions[0]);
}

// Each part is scanned by itself, and starts from the scanned totals of the parts before it.
Values split_scan(Builder& b, const Op& op, const Dims& parts) {
  const Dims& dims = op.type().dims;
  int64_t outer = dims[0], inner = dims[2];
  const RegionPtr& combiner = op.regions[0];
  bool is_reversed = op.get<Scanning>().is_reversed;
  Values inputs, inits(op.operands.begin() + op.types.size(), op.operands.end());
  for (size_t i = 0; i < inits.size(); ++i) {
    inputs.push_back(cut(b, op.operands[i], inits[i], {1}, parts));
  }
  Dims split = inputs[0].dims();
  int64_t shift = is_reversed ? -1 : 1;
  Values carries = b.reduce(inputs, inits, {2}, combiner);
  for (size_t i = 0; i < inits.size(); ++i) {
    carries[i] = b.pad(carries[i], inits[i], {{0, shift, 0}, {0, -shift, 0}, {0, 0, 0}});
    inputs[i] = b.reshape(inputs[i], {outer * split[1], split[2], inner});
  }
  carries = scan(b, carries, inits, combiner, is_reversed);
  Values results = scan(b, inputs, inits, combiner, is_reversed);
  for (Value& x : carries) x = b.broadcast(x, split, {0, 1, 3});
  for (Value& x : results) x = b.reshape(x, split);
  results = map_scalars(b, *combiner, joined(carries, results));
  for (Value& x : results) {
    x = b.slice(b.reshape(x, {outer, split[1] * split[2], inner}), {0, 0, 0}, dims);
  }
  return results;
}

Values split_dot(Builder& b, const Op& op, const Dims& parts) {
  DotLabels labels(op);
  // The parts become leading batch dimensions, which moves every other label up.
  int64_t added = std::ssize(parts);
  auto split = [&](Value x, const Dims& old_labels, Dims& new_labels) {
    for (int64_t label : old_labels) {
      if (int64_t at = position(labels.summed, label); at >= 0) new_labels.push_back(at);
      new_labels.push_back(label + added);
    }
    Dims summed;
    for (int64_t label : labels.summed) summed.push_back(position(old_labels, label));
    return cut(b, x, b.constant(Scalar{x.element()}), summed, parts);
  };
  Contraction contraction{.precision = op.get<Contraction>().precision};
  Value lhs = split(op.operands[0], op.get<Contraction>().lhs, contraction.lhs);
  Value rhs = split(op.operands[1], op.get<Contraction>().rhs, contraction.rhs);
  Value partial =
      b.dot(lhs, rhs, contraction, {accumulator_type(op), joined(parts, op.type().dims)});
  return {b.convert(b.reduce(partial, Opcode::Add, sequence(0, added)), op.type().element)};
}

// Each part of the updates is scattered into a result of its own, and those are then combined.
Values split_scatter(Builder& b, const Op& op, const Dims& parts, const Options& options) {
  Value indices = op.operands[1], updates = op.operands[2];
  Indexing map = op.get<Indexing>();
  Scalar identity = *identity_of_scatter(op);
  int64_t places = indices.rank() - 1, batch = std::ssize(map.index_batch_dims);
  Dims order = joined(map.index_batch_dims, complement(map.index_batch_dims, places));
  Dims sizes = pick(indices.dims(), map.index_batch_dims);
  sizes.push_back(product(pick(indices.dims(), complement(map.index_batch_dims, places))));
  // Updates are dealt out in turn if a run of equal indices must not stay in one part.
  bool is_dealt = copies_against_contention(op, options) > 1;
  int64_t share = ceil_div(sizes.back(), parts[0]);
  // To [batch..., parts, share, window...], or else with the share before the parts.
  auto arranged = [&](Value x, const Dims& window, Scalar fill) {
    Dims dims = joined(sizes, pick(x.dims(), window));
    x = b.transpose(x, joined(pick(complement(window, x.rank()), order), window));
    x = cut(b, b.reshape(x, dims), b.constant(fill), {batch}, parts);
    dims[batch] = parts[0];
    dims.insert(dims.begin() + batch, share);
    return is_dealt ? b.reshape(x, dims) : x;
  };
  indices = arranged(indices, {places}, Scalar{indices.element()});
  updates = arranged(updates, map.window_dims, identity);
  for (Dims* dims : {&map.window_operand_dims, &map.start_dims, &map.operand_batch_dims}) {
    for (int64_t& dim : *dims) ++dim;
  }
  map.window_dims = sequence(batch + 2, updates.rank());
  map.index_batch_dims = joined(sequence(0, batch), {batch + is_dealt});
  map.operand_batch_dims.push_back(0);
  const RegionPtr& combiner = op.regions[0];
  Values copies = b.scatter({b.constant(identity, joined(parts, op.type().dims))}, indices,
                            {updates}, map, combiner);
  Value total = b.reduce(copies, {b.constant(identity)}, {0}, combiner)[0];
  return map_scalars(b, *combiner, {op.operands[0], total});
}

}  // namespace

bool is_long_sum(const Op& op, const Options& options) { return !parts_of(op, options).empty(); }

RegionPtr split_long_sums(const Region& region, const Options& options) {
  return rewrite(region, [&](Builder& b, Op op) {
    // The body of a Resident has one group to fill, not the device.
    if (op.opcode == Opcode::While || op.opcode == Opcode::Case) {
      for (RegionPtr& inner : op.regions) inner = split_long_sums(*inner, options);
    }
    Dims parts = parts_of(op, options);
    if (parts.empty()) return keep(b, std::move(op));
    if (op.opcode == Opcode::Reduce) return split_reduce(b, op, parts);
    if (op.opcode == Opcode::Scan) return split_scan(b, op, parts);
    return op.opcode == Opcode::Dot ? split_dot(b, op, parts)
                                    : split_scatter(b, op, parts, options);
  });
}

}  // namespace kermes::passes
