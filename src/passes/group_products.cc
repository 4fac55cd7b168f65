#include "passes/group_products.h"

#include <algorithm>
#include <bit>

#include "ir/dot.h"
#include "ir/rewrite.h"
#include "ir/scan.h"
#include "ir/term.h"
#include "ir/uses.h"
#include "passes/attention/tracer.h"

namespace kermes::passes {

using namespace ir;

using enum ElementType;

namespace {

constexpr int64_t kMinTileRows = 16, kMaxTileRows = 128;
constexpr int64_t kMaxRows = 1 << 28;  // With padding, they are still counted in an I32.

// select(starts[group] <= row < ends[group], rows, 0).
struct Grouped {
  int64_t group, row;  // Axes.
  Value starts, ends;
  Element rows;
};

// Whether the ranges follow each other, as those of sizes that are not negative do.
bool are_consecutive(Value starts, Value ends) {
  if (!ends.is(Opcode::Scan) || binary_opcode(*ends.op->regions[0]) != Opcode::Add ||
      ends.op->get<Scanning>().is_reversed || ends.dims()[1] != ends.type().size() ||
      !is_integer(ends.element())) {
    return false;
  }
  // Since 0.12.2 JAX subtracts the sizes. Before, it shifted the ends.
  if (starts.is(Opcode::Sub)) {
    return behind_reshapes(starts.operand(0)) == ends &&
           behind_reshapes(starts.operand(1)) == behind_reshapes(ends.operand(0));
  }
  if (!starts.is(Opcode::Concatenate) || starts.op->operands.size() != 2) return false;
  Value first = starts.operand(0), rest = starts.operand(1);
  return first.type().size() == 1 && constant_value(first) == Scalar{first.element()} &&
         rest.is(Opcode::Slice) && rest.op->get<Slicing>() == Slicing{{0}, {1}} &&
         behind_reshapes(rest.operand(0)) == ends;
}

std::optional<Grouped> as_grouped(Tracer& t, const Element& operand, const Dims& all) {
  Element x = t.axes.source(operand);
  if (t.unless_constant(x, 0) != 1 || !t.operand(x, 0).is(Opcode::And)) return std::nullopt;
  Element above = t.operand(t.operand(x, 0), 0), below = t.operand(t.operand(x, 0), 1);
  if (!above.is(Opcode::LessEqual) || !below.is(Opcode::Less)) return std::nullopt;
  Element starts = t.operand(above, 0), counter = t.operand(above, 1), ends = t.operand(below, 1),
          rows = t.operand(x, 1);
  if (!counter.is(Opcode::Iota) || t.operand(below, 0) != counter ||
      byte_size(counter.value.element()) < 4)
    return std::nullopt;
  std::optional<Indices> at = t.axes.indices(counter.offset, counter.value.dims());
  if (!at) return std::nullopt;
  const Index& position = (*at)[counter.op().get<Along>().dim];
  Dims group = t.axes.moving(ends.offset, all), row = t.axes.moving(position, all);
  if (group.size() != 1 || row.size() != 1 || group == row || position != t.axes.offset(row) ||
      starts.offset != ends.offset || t.is_moved(rows.offset, group) ||
      !t.is_moved(rows.offset, row) || !are_consecutive(starts.value, ends.value)) {
    return std::nullopt;
  }
  return Grouped{group[0], row[0], starts.value, ends.value, rows};
}

class Grouper {
 public:
  Grouper(Builder& b, const Op& dot) : b_(b), dot_(dot), labels_(dot), t_(axes_) {
    for (int64_t size : labels_.sizes) axes_.add_loop(size);
    kept_ = axes_.of_loops(sequence(0, dot.type().rank()));
    summed_ = axes_.of_loops(labels_.summed);
  }

  // None if it is some other product.
  Value write() {
    const auto& [lhs, rhs, precision] = dot_.get<Contraction>();
    Element operands[] = {{dot_.operands[0], axes_.offset(axes_.of_loops(lhs))},
                          {dot_.operands[1], axes_.offset(axes_.of_loops(rhs))}};
    std::optional<Grouped> left = as_grouped(t_, operands[0], joined(kept_, summed_)),
                           right = as_grouped(t_, operands[1], joined(kept_, summed_));
    if (!left) return {};
    groups_ = axes_.extent({left->group});
    rows_ = axes_.extent({left->row});
    if (rows_ < kMinTileRows || rows_ + groups_ * kMaxTileRows > kMaxRows) return {};
    Dims batch = axes_.of_loops(labels_.batch), own = axes_.of_loops(labels_.lhs_only),
         others = axes_.of_loops(labels_.rhs_only);
    if (batch.empty() && own == Dims{left->row} && contains(summed_, left->group) &&
        !others.empty()) {
      Dims depth = summed_;
      std::erase(depth, left->group);
      Value product =
          by_rows(*left, axes_.arrange(b_, left->rows, {own, depth}),
                  axes_.arrange(b_, axes_.source(operands[1]), {{left->group}, depth, others}));
      return in_order(product, joined(own, others));
    }
    if (right && right->group == left->group && right->row == left->row &&
        right->ends == left->ends && batch == Dims{left->group} && summed_ == Dims{left->row}) {
      Value product = over_rows(*left, axes_.arrange(b_, left->rows, {summed_, own}),
                                axes_.arrange(b_, right->rows, {summed_, others}));
      return in_order(product, joined(joined(batch, own), others));
    }
    return {};
  }

 private:
  Value in_order(Value x, const Dims& its_axes) {
    return axes_.restore(b_, x, its_axes, {dot_.result(), axes_.offset(kept_)});
  }

  Term bound(Value x) {
    return max(min(Term(b_, b_.reshape(x, {groups_})), rows_), 0).convert(I32);
  }
  Term spread(Value x, const Dims& dims, int64_t dim) { return {b_, b_.broadcast(x, dims, {dim})}; }
  Term counting(const Dims& dims, int64_t dim) { return {b_, b_.iota({I32, dims}, dim)}; }
  // For each row of [rows, groups], the term of the one group that is chosen, or 0.
  Term chosen(Term is_chosen, Term x) {
    return {b_, b_.reduce(is_chosen.select(x, x.like(0)), Opcode::Add, {1})};
  }
  Value as_indices(Value x) { return b_.reshape(x, joined(x.dims(), {1})); }

  // [rows, depth] x [groups, depth, columns]. Each group's rows are covered by tiles of their own,
  // and each tile is a product with that group's matrix.
  Value by_rows(const Grouped& grouped, Value x, Value matrices) {
    int64_t height = std::clamp<int64_t>(std::bit_floor<uint64_t>(rows_ / groups_) / 2,
                                         kMinTileRows, kMaxTileRows);
    int64_t tiles = (rows_ + groups_ * (height - 1)) / height, depth = x.dims()[1],
            columns = matrices.dims()[2];
    Term starts = bound(grouped.starts), ends = bound(grouped.ends);
    Term counts = (max(ends - starts, 0) + (height - 1)) / height;
    Value totals = scan(b_, {b_.reshape(counts, {1, groups_, 1})}, {b_.constant(Scalar{I32})},
                        binary_region(Opcode::Add, I32), false)[0];
    Term end_tiles(b_, b_.reshape(totals, {groups_})), first_tiles = end_tiles - counts;

    Dims pairs{tiles, groups_};
    Term own_tile = counting(pairs, 0) - spread(first_tiles, pairs, 1);
    Term has_tile = (own_tile >= 0) & (counting(pairs, 0) < spread(end_tiles, pairs, 1));
    // A tile that would stick out is moved back, as a gather's window is.
    auto first_row = [&](Term tile) {
      return min(spread(starts, tile.dims(), 1) + tile * height, rows_ - height);
    };
    Value left = b_.gather(x, as_indices(chosen(has_tile, first_row(own_tile))),
                           {{1, 2}, {0, 1}, {0}}, {tiles, height, depth});
    Value right = b_.gather(matrices, as_indices(chosen(has_tile, counting(pairs, 1))),
                            {{1, 2}, {1, 2}, {0}}, {tiles, depth, columns});
    Value products =
        b_.ragged_dot(left, right, chosen(has_tile, own_tile.like(depth)), {{0, 1, 3}, {0, 3, 2}},
                      {dot_.type().element, {tiles, height, columns}});

    pairs = {rows_, groups_};
    Term row = counting(pairs, 0), own_row = row - spread(starts, pairs, 1);
    own_tile = own_row / height;
    // From 1, since rows past the last group are zero.
    Term place =
        chosen((own_row >= 0) & (row < spread(ends, pairs, 1)),
               (spread(first_tiles, pairs, 1) + own_tile) * height + row - first_row(own_tile) + 1);
    Term result(b_, b_.gather(b_.reshape(products, {tiles * height, columns}),
                              as_indices(place - 1), {{1}, {1}, {0}}, {rows_, columns}));
    return spread(place > 0, result.dims(), 0).select(result, result.like(0));
  }

  // [rows, m] x [rows, n], summed over each group's rows: the gradient of the matrices.
  Value over_rows(const Grouped& grouped, Value x, Value y) {
    Term starts = bound(grouped.starts), sizes = bound(grouped.ends) - starts;
    Dims pairs{groups_, rows_};
    auto own_rows = [&](Value all) -> Value {
      Dims dims{groups_, rows_, all.dims()[1]};
      Term rows(b_, b_.gather(all, as_indices(spread(starts, pairs, 0) + counting(pairs, 1)),
                              {{2}, {1}, {0}}, dims));
      return (counting(dims, 1) < spread(sizes, dims, 0)).select(rows, rows.like(0));
    };
    return b_.ragged_dot(own_rows(x), own_rows(y), sizes, {{0, 3, 1}, {0, 3, 2}},
                         {dot_.type().element, {groups_, x.dims()[1], y.dims()[1]}});
  }

  Builder& b_;
  const Op& dot_;
  DotLabels labels_;
  LoopAxes axes_;
  Tracer t_;
  Dims kept_, summed_;
  int64_t groups_ = 0, rows_ = 0;
};

}  // namespace

bool may_be_grouped(const Op& op) {
  if (op.opcode != Opcode::Dot) return false;
  Value x = op.operands[0];
  while (kind(x.op->opcode) == OpKind::View) x = x.operand(0);
  return x.is(Opcode::Select) && x.operand(0).is(Opcode::And);
}

RegionPtr group_products(const Region& region) {
  return rewrite_nested(region, [](Builder& b, Op op) {
    Value grouped = may_be_grouped(op) ? Grouper(b, op).write() : Value{};
    return grouped ? Values{grouped} : keep(b, std::move(op));
  });
}

}  // namespace kermes::passes
