#include "passes/widen_sums.h"

#include <algorithm>

#include "ir/rewrite.h"
#include "ir/sums.h"
#include "ir/uses.h"
#include "passes/scatter/scatter_rows.h"

namespace kermes::passes {

using namespace ir;

namespace {

constexpr ElementType kPosition = ElementType::I32;
// Work on so few elements costs less than another kernel would.
constexpr int64_t kSmallArray = 4096;
constexpr int64_t kTableEntriesPerKey = 16;

Values rounded_once(Builder& b, const Op& op, ElementType wide) {
  Values results = keep(b, widened(b, op, wide));
  for (size_t i = 0; Value& result : results) result = b.convert(result, op.types[i++].element);
  return results;
}

// For each key, the first position that has the same. A key is below `limit`, or is kNoKey and gets
// an arbitrary position. The keys are told apart a few digits at a time, so that the work follows
// their count and not their range.
Term first_equal(Term keys, int64_t limit, int64_t table_size) {
  Builder& b = keys.builder();
  int64_t count = keys.type().size();
  Scalar none = Scalar::highest(kPosition);
  if (count <= kSmallArray / count) {
    Term position(b, b.iota({kPosition, {count, count}}, 1));
    auto along = [&](int64_t dim) { return Term(b, b.broadcast(keys, position.dims(), {dim})); };
    Value if_equal = (along(0) == along(1)).select(position, position.like(none));
    return {b, b.reduce(if_equal, Opcode::Min, {1})};
  }
  const Indexing map{.start_dims = {0}};
  Term first = keys.like(0), digits = keys;
  for (int64_t classes = 1; limit > 1; classes = count) {
    int64_t radix = std::min(limit, table_size / classes);
    Term slot = first * radix + digits.apply(Opcode::Rem, digits.like(radix));
    Value slots = b.reshape((keys >= 0).select(slot, keys), {count, 1});
    Value table =
        b.scatter({b.constant(none, {classes * radix})}, slots, {b.iota({kPosition, {count}}, 0)},
                  map, binary_region(Opcode::Min, kPosition))[0];
    first = Term(b, b.gather(table, slots, map, {count})).convert(keys.element());
    digits = digits / radix;
    limit = (limit - 1) / radix + 1;
  }
  return first.convert(kPosition);
}

// The most elements that an extra array may have. A scatter's cost must stay in proportion to its
// updates, however large its target.
int64_t affordable_size(const ScatterRows& rows) {
  return std::max(rows.count() * std::max(rows.width(), kTableEntriesPerKey), kSmallArray);
}

// Gathers the rows that are updated, accumulates in those, and writes them back. Updates with one
// destination all go to the row of the first of them. The target stays in place.
Values widen_rows(Builder& b, const Op& op, const ScatterRows& rows, ElementType wide) {
  Term keys(b, rows.keys(b));
  Term first = first_equal(keys, rows.key_limit(), affordable_size(rows));
  Values current, updates;
  for (size_t i = 0; i < op.types.size(); ++i) {
    current.push_back(widened(b, rows.of_target(b, op.operands[i], keys), wide));
    updates.push_back(widened(b, rows.of_updates(b, op.operands[op.types.size() + 1 + i]), wide));
  }
  Value slots = b.reshape((keys >= 0).select(first, first.like(-1)), {rows.count(), 1});
  Values results =
      b.scatter(current, slots, updates, {{1}, {1}, {0}}, widened(*op.regions[0], wide));
  Term is_first = first == Term(b, b.iota(first.type(), 0));
  for (size_t i = 0; i < results.size(); ++i) {
    Value rounded = b.convert(results[i], op.types[i].element);
    results[i] = rows.overwrite(op.operands[i], keys, rounded, is_first);
  }
  return results;
}

Values widen_scatter(Builder& b, const Op& op, ElementType wide) {
  ScatterRows rows(op);
  if (op.type().size() <= affordable_size(rows) || rows.count() >= INT32_MAX)
    return rounded_once(b, op, wide);
  return widen_rows(b, op, rows, wide);
}

bool adds_floats(const Region& combiner) {
  return std::ranges::any_of(combiner.ops, [](const auto& op) {
    return op->opcode == Opcode::Add && is_float(op->type().element);
  });
}

}  // namespace

std::optional<ElementType> wider_accumulator(const Op& op) {
  if (loses_digits(op)) return ElementType::F32;
  if (terms_of(op) <= kMaxSumSeries) return std::nullopt;
  const Region& combiner = *op.regions[0];
  bool is_blocked = is_f32_sum(combiner) && (op.opcode != Opcode::Scatter || op.types.size() == 1);
  if (!is_blocked && rounds_below(combiner, ElementType::F64) && adds_floats(combiner))
    return ElementType::F64;
  return std::nullopt;
}

RegionPtr widen_sums(const Region& region) {
  std::vector<int> uses = count_uses(region);
  // A scatter whose one use converts it to f32, as in mixed precision, writes that array itself.
  std::vector<bool> stays_wide(region.ops.size());
  for (const auto& op : region.ops) {
    if (op->opcode != Opcode::Convert || op->type().element != ElementType::F32) continue;
    const Op& from = *op->operands[0].op;
    stays_wide[from.id] = from.opcode == Opcode::Scatter && from.types.size() == 1 &&
                          uses[from.id] == 1 && loses_digits(from);
  }
  return rewrite(region, [&](Builder& b, Op op) -> Values {
    if (kind(op.opcode) == OpKind::Control) {
      for (RegionPtr& inner : op.regions) inner = widen_sums(*inner);
    }
    if (op.opcode == Opcode::Convert && stays_wide[region.ops[op.id]->operands[0].op->id])
      return op.operands;
    std::optional<ElementType> wide = wider_accumulator(op);
    if (!wide) return keep(b, std::move(op));
    if (stays_wide[op.id]) return keep(b, widened(b, std::move(op), *wide));
    return op.opcode == Opcode::Scatter ? widen_scatter(b, op, *wide) : rounded_once(b, op, *wide);
  });
}

}  // namespace kermes::passes
