#include "schedule/attention_gradient_problem.h"

#include <cmath>

#include "schedule/analysis.h"

namespace kermes::schedule {

using kernel::Value;
using kernel::Values;

AttentionGradientProblem::AttentionGradientProblem(const plan::Fusion& fusion)
    : AttentionGradientProblem(fusion, ir::AttentionGradient::of(anchor_of(fusion))) {}

AttentionGradientProblem::AttentionGradientProblem(const plan::Fusion& fusion,
                                                   ir::AttentionGradient parts)
    : AttentionOperands(fusion, parts.queries, parts.keys, parts.values, parts.inputs,
                        parts.bounds),
      results_(fusion.body->results),
      op_(anchor_of(fusion)),
      parts_(std::move(parts)) {}

Values AttentionGradientProblem::weigh(Elements& elements, const Indices& place, Values scores,
                                       const std::function<Value(Value)>& exp) const {
  Values arguments = std::move(scores);
  for (ir::Value input : parts_.inputs) arguments.push_back(elements.at(input, place));
  arguments.insert(arguments.begin(), exp(elements.evaluate(*parts_.exponent, arguments)[0]));
  return elements.evaluate(*parts_.weigh, arguments);
}

double AttentionGradientProblem::identity() const { return parts_.is_maximum ? -INFINITY : 0; }

void AttentionGradientProblem::store(kernel::Builder& b, Elements& elements, int result,
                                     const Indices& place, Value x) const {
  const ir::Type& type = op_.types[result];
  for (int i = 0; i < std::ssize(results_); ++i) {
    if (results_[i] == op_.result(result))
      b.store(elements.result(i), ir::linearize(place, type.dims), b.convert(x, type.element));
  }
}

}  // namespace kermes::schedule
