#include "passes/scatter/order_scatters.h"

#include <algorithm>

#include "expand/sort.h"
#include "ir/rewrite.h"
#include "ir/scan.h"
#include "ir/sums.h"
#include "ir/term.h"
#include "passes/scatter/scatter_rows.h"
#include "support/error.h"

namespace kermes::passes {

using namespace ir;

namespace {

constexpr ElementType kRow = ElementType::I32;
constexpr int64_t kNoKey = ScatterRows::kNoKey;

// A Scatter's rows in the order of their keys, and else in their own.
class SortedUpdates {
 public:
  SortedUpdates(Builder& b, const Op& op) : b_(b), op_(op), rows_(op) {
    int64_t count = rows_.count();
    if (count >= INT32_MAX) {
      unimplemented("scatter: got ", count, " updates, but a deterministic one takes under 2^31");
    }
    ElementType key = rows_.key_limit() > INT32_MAX ? ElementType::I64 : ElementType::I32;
    Builder less;
    Values pairs = less.parameters({{key}, {key}, {kRow}, {kRow}});
    RegionPtr comparator = less.finish({less.apply(Opcode::Less, {pairs[0], pairs[1]})});
    Values unsorted{b.convert(rows_.keys(b), key), b.iota({kRow, {count}}, 0)};
    Values sorted = expand::sort(b, unsorted, 0, *comparator, count, kMaxSortBytes);
    keys_ = sorted[0];
    updates_ = b.gather(rows_.of_updates(b, op.operands.back()), b.reshape(sorted[1], {count, 1}),
                        {.window_dims = {1}, .window_operand_dims = {1}, .start_dims = {0}},
                        {count, rows_.width()});
  }

  const ScatterRows& rows() const { return rows_; }
  Value keys() const { return keys_; }        // [rows]
  Value updates() const { return updates_; }  // [rows, width]

  // Whether each row's key differs from that of the row `offset` further on.
  Term differs_from_neighbour(int64_t offset) const {
    Value fill = b_.constant(Scalar::of_integer(keys_.element(), kNoKey));
    return Term(b_, keys_) != Term(b_, b_.pad(keys_, fill, {{-offset}, {offset}, {0}}));
  }

  Value apply(Value target, Value keys, Value updates, Term is_chosen) const {
    return rows_.apply(target, keys, updates, is_chosen, op_.regions[0]);
  }

 private:
  Builder& b_;
  const Op& op_;
  ScatterRows rows_;
  Value keys_, updates_;
};

// The op that folds several updates into one, if the combiner has such a one. A product of floats
// has none: some of its factors may overflow together, though the whole does not.
std::optional<Opcode> folding_opcode(const Region& combiner) {
  std::optional<Opcode> opcode = binary_opcode(combiner);
  if (opcode == Opcode::Mul && is_float(combiner.results[0].element())) return std::nullopt;
  return opcode && identity_of(*opcode, combiner.results[0].element()) ? opcode : std::nullopt;
}

// Of two (key, value) pairs, keeps the one with the larger key, or combines them if the keys are
// equal. Unlike the usual form with flags this is commutative, as a Scan's combiner must be.
RegionPtr segmented(Opcode opcode, ElementType key, ElementType value) {
  Builder b;
  Values in = b.parameters({{key}, {value}, {key}, {value}});
  Term x_key(b, in[0]), x(b, in[1]), y_key(b, in[2]), y(b, in[3]);
  return b.finish({max(x_key, y_key),
                   (x_key == y_key).select(x.apply(opcode, y), (x_key < y_key).select(y, x))});
}

// The target is taken into each destination's first row, and a segmented scan leaves the result in
// its last. However many rows share a destination, as those of a padding token do, the whole device
// works on them.
Value fold_and_apply(Builder& b, Value target, const SortedUpdates& sorted, Opcode opcode) {
  const Value keys = sorted.keys();
  Term rows(b, widened(b, sorted.updates(), ElementType::F32));
  Term current(b, widened(b, sorted.rows().of_target(b, target, keys), ElementType::F32));
  Term is_first(b, b.broadcast(sorted.differs_from_neighbour(-1), rows.dims(), {0}));
  rows = is_first.select(current.apply(opcode, rows), rows);

  const Dims dims = joined({1}, rows.dims());
  Values inits{b.constant(Scalar::of_integer(keys.element(), kNoKey)),
               b.constant(*identity_of(opcode, rows.element()))};
  Values totals = scan(b, {b.broadcast(keys, dims, {1}), b.reshape(rows, dims)}, inits,
                       segmented(opcode, keys.element(), rows.element()), /*is_reversed=*/false);
  return sorted.rows().overwrite(target, keys, b.convert(totals[1], target.element()),
                                 sorted.differs_from_neighbour(1));
}

// For any combiner: round n of a loop applies the nth update of every destination.
Value apply_in_rounds(Builder& b, Value target, const SortedUpdates& sorted) {
  const Dims& dims = sorted.keys().dims();
  Term row(b, b.iota({kRow, dims}, 0));
  Term is_first = sorted.differs_from_neighbour(-1) | (Term(b, sorted.keys()) == kNoKey);
  Values firsts = scan(b, {b.reshape(is_first.select(row, row.like(0)), {1, dims[0], 1})},
                       {b.constant({kRow})}, binary_region(Opcode::Max, kRow), false);
  Term round_of_row = row - Term(b, b.reshape(firsts[0], dims));
  Values state{target,       b.constant({kRow}), b.reduce(round_of_row, Opcode::Max, {0}),
               round_of_row, sorted.keys(),      sorted.updates()};
  enum { kTarget, kRound, kLastRound, kRoundOfRow, kKeys, kUpdates };

  Builder test;
  Values in = test.parameters(types_of(state));
  RegionPtr condition = test.finish({test.apply(Opcode::LessEqual, {in[kRound], in[kLastRound]})});
  Builder body;
  body.location = b.location;
  in = body.parameters(types_of(state));
  Term round(body, in[kRound]);
  Value next = sorted.apply(in[kTarget], in[kKeys], in[kUpdates],
                            Term(body, in[kRoundOfRow]) == round.broadcast(dims));
  return b.while_loop(state, condition, body.finish({next, round + 1}))[kTarget];
}

bool ignores_parameter(const Region& combiner, int i) {
  return !needed_by(combiner, combiner.results)[combiner.parameters[i].op->id];
}

}  // namespace

bool depends_on_order(const Op& op) {
  // A Scatter into several arrays has no atomics, and so is scheduled in order anyway.
  if (op.opcode != Opcode::Scatter || op.get<Indexing>().unique || op.types.size() > 1)
    return false;
  const Region& combiner = *op.regions[0];
  bool is_exact = !is_float(op.type().element) && folding_opcode(combiner);
  return !is_exact && !ignores_parameter(combiner, 1);
}

RegionPtr order_scatters(const Region& region) {
  return rewrite_nested(region, [](Builder& b, Op op) -> Values {
    if (!depends_on_order(op)) return keep(b, std::move(op));
    const SortedUpdates sorted(b, op);
    Value target = op.operands[0];
    if (ignores_parameter(*op.regions[0], 0)) {
      Term is_last = sorted.differs_from_neighbour(1);
      return {sorted.apply(target, sorted.keys(), sorted.updates(), is_last)};
    }
    std::optional<Opcode> opcode = folding_opcode(*op.regions[0]);
    return {opcode ? fold_and_apply(b, target, sorted, *opcode)
                   : apply_in_rounds(b, target, sorted)};
  });
}

}  // namespace kermes::passes
