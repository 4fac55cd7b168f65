#include "schedule/attention_problem.h"

#include <algorithm>

#include "schedule/analysis.h"
#include "support/arithmetic.h"

namespace kermes::schedule {

using ir::Opcode;
using kernel::Builder;
using kernel::Value;
using kernel::Values;
using enum ir::ElementType;

namespace {

constexpr double kVanishing = 256;  // exp(-x) is zero well before this.

// Along the second and the third dimension.
Runs runs_of(const plan::Fusion& fusion, ir::Value x) {
  Probe probe(fusion, x.dims(), [&](Elements& elements, const Indices& at) { elements.at(x, at); });
  auto run = [&](size_t dim) {
    Probe::Axis axis = probe.axes(dim, dim + 1)[0];
    return axis.scattered == 0 && axis.contiguous > 0 ? axis.size : 1;
  };
  return {run(1), run(2)};
}

bool is_loaded(ir::Value x) {
  while (kind(x.op->opcode) == ir::OpKind::View) x = x.operand(0);
  return !x.is(Opcode::Iota) && x.type().size() > 1;
}

Values apply(Elements& elements, const ir::Region& region, Value x, const ir::Values& inputs,
             const Indices& place) {
  Values arguments{x};
  for (ir::Value input : inputs) arguments.push_back(elements.at(input, place));
  return elements.evaluate(region, arguments);
}

}  // namespace

AttentionProblem::AttentionProblem(const plan::Fusion& fusion)
    : op_(anchor_of(fusion)),
      parts_(ir::Attention::of(op_)),
      batches(parts_.query.dims()[0]),
      queries(parts_.query.dims()[1]),
      keys(parts_.key.dims()[1]),
      depth(parts_.key.dims()[2]),
      features(parts_.value.dims()[2]),
      query(parts_.query),
      key(parts_.key),
      value(parts_.value),
      query_runs(runs_of(fusion, query)),
      key_runs(runs_of(fusion, key)),
      value_runs(runs_of(fusion, value)) {
  std::swap(value_runs.outer, value_runs.depth);  // Its product sums over the keys.
  for (size_t dim = 0; int64_t role : parts_.roles) {
    int64_t size = op_.type().dims[dim++];
    result_run = role == ir::Attention::kFeature ? result_run * size : 1;
  }
  for (ir::Value x : ir::joined(parts_.logit_inputs, parts_.weight_inputs))
    loaded_inputs += is_loaded(x);
  for (ir::Value x : fusion.body->results)
    result_bytes = std::max(result_bytes, byte_size(x.element()));
}

Value AttentionProblem::logit(Elements& elements, const Indices& place, Value score) const {
  return apply(elements, *parts_.logit, score, parts_.logit_inputs, place)[0];
}

bool AttentionProblem::counts_keys() const {
  return !parts_.weight->results[1].is(Opcode::Constant);
}

bool AttentionProblem::scales_weights() const {
  return std::ranges::any_of(parts_.weight->ops, [](const auto& op) {
    return op->opcode == Opcode::Mul || op->opcode == Opcode::Div;
  });
}

AttentionProblem::Weight AttentionProblem::weigh(Builder& b, Elements& elements,
                                                 const Indices& place, Value power) const {
  Values results = apply(elements, *parts_.weight, power, parts_.weight_inputs, place);
  return {results[0], b.splat(b.convert(results[1], F32), power->type.lanes)};
}

AttentionProblem::Reach AttentionProblem::reach(Builder& b, Elements& elements, const Index& batch,
                                                const Index& first_query, int64_t count) const {
  Value first = b.constant(I32, static_cast<double>(keys)), end = b.constant(I32, 0);
  for (int64_t step = 0; step <= ceil_div(count - 1, ir::kAttentionBand); ++step) {
    Index row = first_query + std::min(step * ir::kAttentionBand, count - 1);
    Value within = b.math(Opcode::Min, {b.value_of(row), b.value_of(queries - 1)});
    Indices band{batch, b.index_of(within, 0, queries - 1) / ir::kAttentionBand};
    first = b.math(Opcode::Min, {first, elements.at(parts_.bounds[0], band)});
    end = b.math(Opcode::Max, {end, elements.at(parts_.bounds[1], band)});
  }
  return {b.index_of(first, 0, keys), b.index_of(end, 0, round_up(keys, ir::kAttentionBand))};
}

Value AttentionProblem::is_settled(Builder& b, Elements& elements, Value row_max,
                                   Value total) const {
  Value fill = elements.at(parts_.bounds[2], Indices{});
  Value bar = b.math(Opcode::Add, {fill, b.constant(F32, kVanishing)});
  return b.both(b.math(Opcode::Less, {bar, row_max}),
                b.math(Opcode::Less, {b.constant(F32, 0), total}));
}

Value AttentionProblem::normaliser(Builder& b, Value total, Value count) const {
  Value one = b.constant(F32, 1), reciprocal = b.math(Opcode::Div, {one, total});
  if (!counts_keys()) return reciprocal;
  return b.math(Opcode::Select, {b.math(Opcode::Less, {count, one}), one, reciprocal});
}

void AttentionProblem::finish(Builder& b, Elements& elements, const Indices& place, Value x) const {
  const ir::Type& type = op_.type();
  Indices indices(type.rank());
  for (int64_t role = 0; role < std::ssize(place); ++role) {
    Dims dims = ir::sequence(0, type.rank());
    std::erase_if(dims, [&](int64_t dim) { return parts_.roles[dim] != role; });
    Indices parts = ir::delinearize(place[role], ir::pick(type.dims, dims));
    for (size_t i = 0; i < dims.size(); ++i) indices[dims[i]] = parts[i];
  }
  elements.bind(op_.result(), b.convert(x, type.element));
  elements.store_results(ir::linearize(indices, type.dims), type.size());
}

}  // namespace kermes::schedule
