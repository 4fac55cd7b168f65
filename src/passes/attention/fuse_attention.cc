#include "passes/attention/fuse_attention.h"

#include <algorithm>
#include <cmath>

#include "ir/attention_gradient.h"
#include "passes/attention/operands.h"
#include "passes/attention/policy.h"
#include "passes/attention/split_keys.h"

namespace kermes::passes {

using namespace ir;
using enum ElementType;

namespace {

bool skips(const OperandWriter& w, const Options& options) {
  return skipping_pays(w.axes.extent(joined(w.batch, w.queries)), w.axes.extent(w.keys), options);
}

Attention attention_of(const OperandWriter& w, const AttentionPattern& p, ElementType type) {
  return {.query = w.factor(p.product.query, p.queries, p.product.depth, type),
          .key = w.factor(p.product.key, p.keys, p.product.depth, type),
          .value = w.factor(p.value, p.keys, p.features, type),
          .logit = p.logit.region,
          .logit_inputs = w.inputs(p.logit, p.batch),
          .weight = p.weight.region,
          .weight_inputs = w.inputs(p.weight, p.batch)};
}

// The result, and the softmax's two statistics as F32[batch, queries]. A shortcut's sum nearly
// cancels where one key has most of the weight, so it needs the result before that is rounded.
Values write_forward(const OperandWriter& w, const AttentionPattern& p, ElementType type,
                     bool has_shortcut, const Options& options) {
  Builder& b = w.b;
  Attention op = attention_of(w, p, type);
  if (p.mask && skips(w, options)) {
    OperandWriter::Squares squares = w.visible_squares(*p.mask);
    // A probability of zero still makes NaN of a value that is not finite.
    Term values(b, w.copy(narrowest(p.axes, p.value).value));
    Term are_finite(
        b, b.reduce(abs(values) < INFINITY, Opcode::And, sequence(0, values.type().rank())));
    squares.are_needed = squares.are_needed | ~are_finite.broadcast(squares.are_needed.dims());
    op.bounds = joined(w.bounds(squares), {b.constant(Scalar::of(F32, p.mask->fill))});
  }
  for (int64_t axis : p.result_axes) {
    op.roles.roles.push_back(contains(p.batch, axis)     ? Attention::kBatch
                             : contains(p.queries, axis) ? Attention::kQuery
                                                         : Attention::kFeature);
  }
  Values results =
      op.add_to(b, {has_shortcut ? F32 : p.result.value.element(), p.axes.sizes(p.result_axes)});
  Term total(b, results[2]);
  return {b.convert(b.reshape(results[0], p.result.value.dims()), p.result.value.element()),
          results[1], p.guards_total ? total : (total == 0).select(total.like(NAN), total)};
}

Substitution forward(const AttentionPattern& p, ElementType type, bool gives_statistics,
                     bool has_shortcut, const Options& options) {
  Substitution substitution{{p.result.value}};
  if (gives_statistics) substitution.replaced = {p.result.value, p.row_max.value, p.total.value};
  substitution.write = [=, &p, &options](Builder& b, const Substitution::Copy& copy) -> Values {
    OperandWriter w{b, copy, p.axes, p.batch, p.queries, p.keys};
    auto as = [&](const Element& target, Value x, const Dims& features = {}) {
      return p.axes.restore(b, b.convert(x, target.value.element()),
                            joined(joined(p.batch, p.queries), features), target);
    };
    if (int64_t parts = gives_statistics ? 1 : key_parts(p, options); parts > 1)
      return {as(p.result, attend_in_parts(b, attention_of(w, p, type), parts), p.features)};
    Values results = write_forward(w, p, type, has_shortcut, options);
    if (!gives_statistics) return {results[0]};
    return {results[0], as(p.row_max, results[1]), as(p.total, results[2])};
  };
  return substitution;
}

Value write_shortcut(const OperandWriter& w, const GradientPattern& p,
                     const GradientPattern::Shortcut& shortcut) {
  const Element& result = p.outputs[0].result;
  std::vector<Dims> rows;
  for (int64_t axis : p.axes.by_stride(result.offset, joined(p.batch, p.queries)))
    rows.push_back({axis});
  auto read = [&](const Element& x, const std::vector<Dims>& dims) {
    return Term(w.b, w.arrange(x, dims)).convert(F32);
  };
  Value output = w.copy(shortcut.output.value);
  if (output.is(Opcode::Convert)) output = output.operand(0);
  std::vector<Dims> heads = joined(rows, {p.products[1].depth});
  Term sum(
      w.b,
      w.b.reduce(
          read(p.products[1].query, heads) *
              Term(w.b, p.axes.arrange(w.b, {output, shortcut.output.offset}, heads)).convert(F32),
          Opcode::Add, {std::ssize(rows)}));
  for (const Element& x : shortcut.factors) sum = sum * read(x, rows);
  for (const Element& x : shortcut.divisors) sum = sum / read(x, rows);
  return w.b.reshape((shortcut.is_negated ? -sum : sum).convert(result.value.element()),
                     result.value.dims());
}

Values write_sums(const OperandWriter& w, const GradientPattern& p, ElementType type,
                  const Options& options) {
  AttentionGradient op{.inputs = w.inputs(p.weigh, p.batch),
                       .exponent = p.exponent,
                       .weigh = p.weigh.region,
                       .is_maximum = p.is_maximum};
  for (const ScoreProduct& product : p.products) {
    op.queries.push_back(w.factor(product.query, p.queries, product.depth, type));
    op.keys.push_back(w.factor(product.key, p.keys, product.depth, type));
  }
  if (p.mask && skips(w, options)) {
    OperandWriter::Squares squares = w.visible_squares(*p.mask);
    op.bounds = w.bounds(p.row_max ? w.with_unsettled(squares, *p.row_max, p.mask->fill) : squares);
  }
  // Grouped heads each have a gradient of their own, and those are added afterwards.
  Dims all = joined(joined(p.batch, p.queries), p.features), kept, partial;
  for (size_t dim = 0; dim < all.size(); ++dim) {
    contains(p.summed, all[dim]) ? partial.push_back(static_cast<int64_t>(dim))
                                 : kept.push_back(all[dim]);
  }
  std::vector<ElementType> types;
  for (const GradientPattern::Output& output : p.outputs) {
    if (output.value.value) op.values.push_back(w.factor(output.value, p.keys, p.features, type));
    types.push_back(partial.empty() ? output.result.value.element() : F32);
  }
  Values results = op.add_to(w.b, types);
  for (size_t i = 0; i < results.size(); ++i) {
    Value x = w.b.reshape(results[i], p.axes.sizes(all));
    if (!partial.empty()) x = w.b.reduce(x, p.is_maximum ? Opcode::Max : Opcode::Add, partial);
    const Element& target = p.outputs[i].result;
    results[i] = p.axes.restore(w.b, w.b.convert(x, target.value.element()), kept, target);
  }
  return results;
}

Substitution sums(const GradientPattern& p, ElementType type, const Options& options) {
  Substitution substitution;
  for (const GradientPattern::Output& output : p.outputs)
    substitution.replaced.push_back(output.result.value);
  substitution.write = [type, &p, &options](Builder& b, const Substitution::Copy& copy) {
    OperandWriter w{b, copy, p.axes, p.batch, p.queries, p.keys};
    return p.shortcut ? Values{write_shortcut(w, p, *p.shortcut)} : write_sums(w, p, type, options);
  };
  return substitution;
}

// Whether a statistic comes to anything but the forward pass's own result.
bool is_wanted(const Op& op, const Op& result, const Graph& graph) {
  std::unordered_set<const Op*> seen;
  for (std::vector<const Op*> open{&op}; !open.empty();) {
    const Op* next = open.back();
    open.pop_back();
    if (next == &result || !seen.insert(next).second) continue;
    if (graph.is_result[next->id] || !(is_followed(*next) || next->opcode == Opcode::Reduce))
      return true;
    open = joined(std::move(open), graph.users[next->id]);
  }
  return false;
}

}  // namespace

RegionPtr fuse_attention(const Region& region, const Options& options) {
  RegionPtr outer = with_bodies_rewritten(
      region, [&](const Region& body) { return fuse_attention(body, options); });
  Graph graph(*outer);
  std::vector<Family> families = find_families(*outer, graph);
  std::vector<Substitution> substitutions;
  for (Family& family : families) {
    ElementType type = operand_type(family, graph);
    if (!pays(family, type, options)) continue;
    join_siblings(family, type, options);
    bool has_shortcut = std::ranges::any_of(
        family.sums, [](const Family::Sum& x) { return x.pattern.shortcut.has_value(); });
    for (const AttentionPattern& p : family.forward) {
      bool gives_statistics = &p == family.forward.data() && p.has_own_statistics() &&
                              is_wanted(p.row_max.op(), p.result.op(), graph);
      substitutions.push_back(
          forward(p, type, gives_statistics, gives_statistics && has_shortcut, options));
    }
    for (const Family::Sum& sum : family.sums)
      substitutions.push_back(sums(sum.pattern, type, options));
  }
  // A cycle needs values that are made from their own softmax's statistics, which no model has.
  RegionPtr fused = substitutions.empty() ? nullptr : substitute(*outer, substitutions);
  return fused ? fused : outer;
}

}  // namespace kermes::passes
