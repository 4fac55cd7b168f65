#include "schedule/attention_problem.h"

#include <algorithm>
#include <cmath>

#include "schedule/analysis.h"

namespace kermes::schedule {

using ir::Opcode;
using kernel::Builder;
using kernel::Value;
using kernel::Values;
using enum ir::ElementType;

namespace {

Values apply(Elements& elements, const ir::Region& region, Value x, const ir::Values& inputs,
             const Indices& place) {
  Values arguments{x};
  for (ir::Value input : inputs) arguments.push_back(elements.at(input, place));
  return elements.evaluate(region, arguments);
}

}  // namespace

AttentionProblem::AttentionProblem(const plan::Fusion& fusion)
    : AttentionProblem(fusion, ir::Attention::of(anchor_of(fusion))) {}

AttentionProblem::AttentionProblem(const plan::Fusion& fusion, ir::Attention parts)
    : AttentionOperands(fusion, {parts.query}, {parts.key}, {parts.value},
                        ir::joined(parts.logit_inputs, parts.weight_inputs), parts.bounds),
      op_(anchor_of(fusion)),
      parts_(std::move(parts)) {
  for (size_t dim = 0; int64_t role : parts_.roles.roles) {
    int64_t size = op_.type().dims[dim++];
    result_run = role == ir::Attention::kFeature ? result_run * size : 1;
  }
  for (ir::Value x : fusion.body->results) {
    if (x.type().size() == op_.type().size())
      result_bytes = std::max(result_bytes, byte_size(x.element()));
  }
}

Value AttentionProblem::logit(Elements& elements, const Indices& place, Value score) const {
  return apply(elements, *parts_.logit, score, parts_.logit_inputs, place)[0];
}

std::optional<double> AttentionProblem::plain_scale() const {
  ir::Value logit = parts_.logit->results[0];
  if (!logit.is(Opcode::Mul) && !logit.is(Opcode::Div)) return std::nullopt;
  auto constant = ir::constant_value(logit.operand(1));
  if (!constant || logit.operand(0) != parts_.logit->parameters[0]) return std::nullopt;
  double scale = logit.is(Opcode::Mul) ? constant->as_double() : 1 / constant->as_double();
  return scale >= 0x1p-20 && scale <= 1 ? std::optional(scale) : std::nullopt;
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

Value AttentionProblem::is_settled(Builder& b, Elements& elements, Value row_max,
                                   Value total) const {
  Value fill = elements.at(parts_.bounds[2], Indices{});
  Value bar = b.math(Opcode::Add, {fill, b.constant(F32, ir::kVanishingLogit)});
  return b.both(b.math(Opcode::Less, {bar, row_max}),
                b.math(Opcode::Less, {b.constant(F32, 0), total}));
}

Value AttentionProblem::normaliser(Builder& b, Value total, Value count) const {
  Value one = b.constant(F32, 1), reciprocal = b.math(Opcode::Div, {one, total});
  if (parts_.roles.is_partial) return one;
  if (!counts_keys()) return reciprocal;
  return b.math(Opcode::Select, {b.math(Opcode::Less, {count, one}), one, reciprocal});
}

void AttentionProblem::finish(Builder& b, Elements& elements, const Indices& place, Value x) const {
  const ir::Type& type = op_.type();
  Indices indices(type.rank());
  for (int64_t role = 0; role < std::ssize(place); ++role) {
    Dims dims = ir::sequence(0, type.rank());
    std::erase_if(dims, [&](int64_t dim) { return parts_.roles.roles[dim] != role; });
    Indices parts = ir::delinearize(place[role], ir::pick(type.dims, dims));
    for (size_t i = 0; i < dims.size(); ++i) indices[dims[i]] = parts[i];
  }
  elements.bind(op_.result(), b.convert(x, type.element));
  elements.store_results(ir::linearize(indices, type.dims), type.size());
}

void AttentionProblem::finish_row(Builder& b, Elements& elements, const Indices& place,
                                  Value row_max, Value total) const {
  Value zero = b.constant(F32, 0), infinity = b.constant(F32, INFINITY);
  if (!parts_.roles.is_partial) {
    Value is_plain = b.math(Opcode::Or, {b.math(Opcode::Less, {zero, total}),
                                         b.math(Opcode::Equal, {row_max, infinity})});
    Value otherwise = b.math(Opcode::Sub, {total, infinity});  // -inf, or NaN if a logit was.
    row_max = b.math(Opcode::Select, {is_plain, row_max, otherwise});
  }
  elements.bind(op_.result(1), row_max);
  elements.bind(op_.result(2), total);
  elements.store_results(ir::linearize(place, {batches, queries}), batches * queries);
}

}  // namespace kermes::schedule
