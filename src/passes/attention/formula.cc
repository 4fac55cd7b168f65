#include "passes/attention/formula.h"

#include <algorithm>

namespace kermes::passes {

using namespace ir;
using enum ElementType;

namespace {

constexpr size_t kMaxInputs = 16;
constexpr int kMaxMaskCost = 64;  // Of what is computed again for each head, in instructions.

using Known = std::vector<std::pair<Element, Value>>;

Value remembered(Known& known, const Element& x, const std::function<Value()>& make) {
  auto found = std::ranges::find(known, x, &Known::value_type::first);
  if (found != known.end()) return found->second;
  Value scalar = make();
  known.emplace_back(x, scalar);
  return scalar;
}

}  // namespace

FormulaWriter::FormulaWriter(Tracer& tracer, const Scores& scores, int argument_count)
    : arguments(b.parameters(std::vector<Type>(argument_count, {F32}))),
      t_(tracer),
      scores_(scores) {}

void FormulaWriter::bind(const Element& x, Value argument) {
  known_.emplace_back(x, b.convert(argument, x.value.element()));
}

// Work on masks and biases goes into a formula, or they would be stored at their full size.
bool FormulaWriter::is_computed(const Element& x) const {
  return is_elementwise(x.op().opcode) && t_.is_moved(x.offset, scores_.keys) &&
         t_.is_moved(x.offset, scores_.queries);
}

bool FormulaWriter::is_within(const Element& x, int& budget) {
  if (!is_computed(x)) return true;
  budget -= kind(x.op().opcode) == OpKind::Function ? kMaxMaskCost / 2 : 1;
  for (int i = 0; budget >= 0 && i < std::ssize(x.op().operands); ++i)
    is_within(t_.operand(x, i), budget);
  return budget >= 0;
}

Value FormulaWriter::write(const Element& x) {
  return remembered(known_, x, [&] { return write_new(x); });
}

Value FormulaWriter::write_new(const Element& x) {
  if (std::optional<Scalar> value = t_.constant(x)) return b.constant(*value);
  int budget = kMaxMaskCost;
  if (!is_elementwise(x.op().opcode) || !t_.may_go_on() ||
      !(scores_.made(x) || (is_computed(x) && is_within(x, budget)))) {
    return add_input({x});
  }
  Op op{x.op().opcode, {}, {{x.value.element()}}};
  for (int i = 0; i < std::ssize(x.op().operands); ++i)
    op.operands.push_back(write(t_.operand(x, i)));
  return b.add(std::move(op)).result();
}

Value FormulaWriter::add_input(const Formula::Input& input) {
  inputs_.push_back(input);
  t_.has_failed |= scores_.made(input) || inputs_.size() > kMaxInputs;
  return b.parameter({input.is_inverted ? F32 : input.value.element()});
}

Value FormulaWriter::write_independent(const Element& x) {
  t_.has_failed |= scores_.made(x);
  return write(x);
}

Value FormulaWriter::write_condition(const Element& select, int side) {
  Value condition = write_independent(t_.operand(select, 0));
  return side == 1 ? condition : b.apply(Opcode::Not, {condition});
}

Value FormulaWriter::write_reciprocal(const Element& x) {
  return remembered(reciprocals_, x, [&] { return add_input({x, true}); });
}

std::optional<Mask> find_mask(Tracer& t, const Scores& scores, const Element& logit) {
  std::optional<int> side = t.unless_constant(logit);
  if (!side || scores.made(t.operand(logit, 0))) return std::nullopt;
  FormulaWriter w(t, scores, 1);
  return Mask{w.finish({w.write_condition(logit, *side)}),
              t.constant(t.operand(logit, 3 - *side)).value_or(Scalar{}).as_double()};
}

}  // namespace kermes::passes
