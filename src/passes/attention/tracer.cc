#include "passes/attention/tracer.h"

#include <algorithm>
#include <cmath>

#include "ir/dot.h"

namespace kermes::passes {

using namespace ir;
using enum ElementType;

bool is_attention_type(ElementType type) { return type == F16 || type == BF16 || type == F32; }

bool is_followed(const Op& op) {
  return is_elementwise(op.opcode) || op.opcode == Opcode::Reshape ||
         op.opcode == Opcode::Transpose || op.opcode == Opcode::Broadcast;
}

bool Tracer::may_go_on() {
  has_failed |= ++steps_ > kMaxSteps;
  return !has_failed;
}

std::optional<Scalar> Tracer::constant(const Element& x) {
  if (!x.is(Opcode::Convert) || !is_float(x.value.element())) return constant_value(x.value);
  std::optional<Scalar> from = constant(operand(x, 0));
  if (!from || (byte_size(from->type) == 8 && !is_float(from->type))) return std::nullopt;
  return Scalar::of(x.value.element(), from->as_double());
}

bool Tracer::equals(const Element& x, double number) {
  std::optional<Scalar> value = constant(x);
  return value && value->as_double() == number;
}

Element Tracer::bare(Element x, bool may_round) {
  if (x.is(Opcode::Convert) && is_attention_type(x.value.operand(0).element()) &&
      (x.value.element() == F32 || (may_round && is_attention_type(x.value.element())))) {
    return bare(operand(x, 0), may_round);
  }
  for (int i = 0; i < 2 && (x.is(Opcode::Add) || x.is(Opcode::Max)); ++i) {
    if (equals(operand(x, i), x.is(Opcode::Add) ? 0 : -INFINITY))
      return bare(operand(x, 1 - i), may_round);
  }
  return x;
}

bool Tracer::same(const Element& x, const Element& y) {
  if (x == y) return true;
  if (constant(x)) return constant(x) == constant(y);
  if (!is_elementwise(x.op().opcode) || !y.is(x.op().opcode) ||
      x.value.element() != y.value.element() || !may_go_on()) {
    return false;
  }
  for (int i = 0; i < std::ssize(x.op().operands); ++i) {
    if (!same(operand(x, i), operand(y, i))) return false;
  }
  return true;
}

std::optional<Element> Tracer::term_of(const Element& x, Opcode opcode, const Dims& keys) {
  if (!x.is(Opcode::Reduce) || binary_opcode(*x.op().regions[0]) != opcode ||
      !equals(axes.source({x.value.operand(1)}), opcode == Opcode::Add ? 0 : -INFINITY) ||
      is_moved(x.offset, keys)) {
    return std::nullopt;
  }
  Value terms = x.value.operand(0);
  const Dims& reduced = x.op().get<ReducedDims>().dims;
  Dims sizes = pick(terms.dims(), reduced);
  std::optional<Indices> kept = axes.indices(x.offset, x.value.dims());
  if (!kept || product(sizes) != axes.extent(keys)) return std::nullopt;
  std::optional<Indices> along = axes.indices(axes.offset(keys), sizes);
  if (!along) return std::nullopt;
  Dims order = inverse(joined(complement(reduced, terms.rank()), reduced));
  return axes.source({terms, linearize(pick(joined(*kept, *along), order), terms.dims())});
}

std::optional<int> Tracer::unless_constant(const Element& x, std::optional<double> number) {
  for (int i = 1; i < 3 && x.is(Opcode::Select); ++i) {
    if (number ? equals(operand(x, i), *number) : constant(operand(x, i)).has_value()) return 3 - i;
  }
  return std::nullopt;
}

std::optional<Tracer::Power> Tracer::as_power(const Element& x, const Dims& keys) {
  if (!x.is(Opcode::Exp)) return std::nullopt;
  Element difference = bare(operand(x, 0), true);
  if (!difference.is(Opcode::Sub)) return std::nullopt;
  Power power{bare(operand(difference, 0)), bare(operand(difference, 1))};
  std::optional<Element> rival =
      term_of(power.row_max, Opcode::Max, axes.by_stride(x.offset, keys));
  bool holds =
      rival && is_attention_type(power.logit.value.element()) && same(bare(*rival), power.logit);
  return holds ? std::optional(power) : std::nullopt;
}

std::optional<ScoreProduct> Tracer::as_product(const Element& dot, LoopAxes& extended) {
  std::optional<Indices> at = axes.indices(dot.offset, dot.value.dims());
  if (!at) return std::nullopt;
  DotLabels labels(dot.op());
  Dims summed;
  at->resize(labels.sizes.size());
  for (int64_t label : labels.summed) {
    summed.push_back(extended.add_loop(labels.sizes[label]));
    (*at)[label] = extended.offset(extended.of_loops({summed.back()}));
  }
  auto factor = [&](int i, const Dims& its_labels) {
    return Element{dot.value.operand(i),
                   linearize(pick(*at, its_labels), dot.value.operand(i).dims())};
  };
  const auto& [lhs, rhs, precision] = dot.op().get<Contraction>();
  return ScoreProduct{dot, factor(0, lhs), factor(1, rhs), extended.of_loops(summed)};
}

Dims enough_for_a_tile(const LoopAxes& axes, const Dims& candidates) {
  constexpr int64_t kMinRows = 64;
  Dims longest = candidates, chosen;
  std::ranges::stable_sort(longest, std::greater{},
                           [&](int64_t axis) { return axes.extent({axis}); });
  for (int64_t axis : longest) {
    if (axes.extent(chosen) < kMinRows) chosen.push_back(axis);
  }
  Dims in_order = candidates;
  std::erase_if(in_order, [&](int64_t axis) { return !contains(chosen, axis); });
  return in_order;
}

}  // namespace kermes::passes
