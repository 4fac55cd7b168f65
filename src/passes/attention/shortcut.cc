#include "passes/attention/shortcut.h"

#include <algorithm>

namespace kermes::passes {

using namespace ir;

namespace {

// A product, with its roundings left out.
struct Monomial {
  Monomial(Tracer& t, const Element& x) { add(t, x); }

  void add(Tracer& t, Element x) {
    x = t.bare(x, true);
    if (!t.may_go_on()) return;
    if (x.is(Opcode::Mul)) {
      add(t, t.operand(x, 0));
      add(t, t.operand(x, 1));
    } else if (x.is(Opcode::Div)) {
      add(t, t.operand(x, 0));
      divisors.push_back(t.bare(t.operand(x, 1), true));
    } else if (x.is(Opcode::Neg)) {
      add(t, t.operand(x, 0));
      is_negated = !is_negated;
    } else if (std::optional<int> side = t.unless_constant(x, 0)) {
      add(t, t.operand(x, *side));
      conditions[*side - 1].push_back(t.operand(x, 0));
    } else {
      factors.push_back(x);
    }
  }

  std::vector<Element> factors, divisors;
  std::array<std::vector<Element>, 2> conditions;  // That must be true, and false.
  bool is_negated = false;
};

// Takes from both lists what they share.
void cancel(Tracer& t, std::vector<Element>& ours, std::vector<Element>& theirs) {
  std::erase_if(ours, [&](const Element& x) {
    auto found = std::ranges::find_if(theirs, [&](const Element& y) { return t.same(x, y); });
    if (found == theirs.end()) return false;
    theirs.erase(found);
    return true;
  });
}

}  // namespace

std::optional<GradientPattern::Shortcut> find_shortcut(Tracer& t, const GradientPattern& sum,
                                                       const AttentionPattern& forward) {
  const ScoreProduct& upstream = sum.products.back();
  if (sum.outputs[0].value.value || sum.is_maximum || sum.products.size() != 2 ||
      forward.features.size() != 1 ||
      sum.axes.sizes(upstream.depth) != forward.axes.sizes(forward.features) ||
      sum.summed.size() != sum.keys.size()) {
    return std::nullopt;
  }
  auto translate = t.axes.translation(sum.products[0].scores, forward.axes, forward.product.scores);
  if (!translate) return std::nullopt;
  translate->places[forward.features[0]] = sum.axes.offset(upstream.depth);
  auto weights = (*translate)(forward.weights), value = (*translate)(forward.value);
  auto output = (*translate)(forward.result), total = (*translate)(forward.total);
  LoopAxes with_depth = sum.axes;
  Tracer deep(with_depth);
  auto stored = [&](const Element& x) { return deep.bare(with_depth.source(x)); };
  if (!weights || !value || !output || !total || stored(*value) != stored(upstream.key) ||
      t.is_moved(output->offset, sum.keys) ||
      forward.axes.extent(forward.keys) != t.axes.extent(sum.keys)) {
    return std::nullopt;
  }

  Monomial ours(t, t.axes.source(sum.outputs[0].weights)), theirs(t, t.axes.source(*weights));
  theirs.factors.push_back(upstream.scores);
  cancel(t, ours.factors, theirs.factors);
  cancel(t, ours.divisors, theirs.divisors);
  for (int side : {0, 1}) {
    cancel(t, ours.conditions[side], theirs.conditions[side]);
    if (!ours.conditions[side].empty() || !theirs.conditions[side].empty()) return std::nullopt;
  }
  // Any other factor of the weights might be zero, and could then not be divided out.
  if (std::erase(theirs.divisors, *total) == 1) ours.factors.push_back(*total);
  auto varies = [&](const Element& x) { return t.is_moved(x.offset, sum.keys); };
  if (t.has_failed || !theirs.factors.empty() || !theirs.divisors.empty() ||
      std::ranges::any_of(joined(ours.factors, ours.divisors), varies)) {
    return std::nullopt;
  }
  return GradientPattern::Shortcut{*output, ours.factors, ours.divisors,
                                   ours.is_negated != theirs.is_negated};
}

}  // namespace kermes::passes
