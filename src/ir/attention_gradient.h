// The AttentionGradient op: a sum over attention's scores, which it computes again and never
// stores.
//
//     scores[i][b, m, n] = sum over k of queries[i][b, m, k] * keys[i][b, n, k]
//     weights = weigh(exp(exponent(scores, inputs)), scores, inputs)
//     results[j][b, m, f] = sum over n of weights[j][b, m, n] * values[j][b, n, f]
//
// With no values, its one result [b, m] is the sum of the weights, or their maximum.
//
// "Query" and "key" mean only the side that is kept and the side that is summed over. For the
// gradients of attention's keys and values, it is attention's queries that are summed over.
#pragma once

#include "ir/attention.h"

namespace kermes::ir {

struct AttentionGradient {
  static AttentionGradient of(const Op& op) {
    const auto& sums = op.get<ScoreSums>();
    auto next = op.operands.begin();
    auto take = [&](int64_t count) {
      auto first = next;
      next += count;
      return Values(first, next);
    };
    return {take(sums.products),
            take(sums.products),
            take(sums.values),
            take(std::ssize(op.regions[0]->parameters) - sums.products),
            {next, op.operands.end()},
            op.regions[0],
            op.regions[1],
            sums.is_maximum};
  }

  Values add_to(Builder& b, const std::vector<ElementType>& results) const {
    Op op{Opcode::AttentionGradient,
          joined(joined(joined(joined(queries, keys), values), inputs), bounds),
          {},
          ScoreSums{std::ssize(queries), std::ssize(values), is_maximum},
          {exponent, weigh}};
    Dims dims{queries[0].dims()[0], queries[0].dims()[1]};
    if (!values.empty()) dims.push_back(values[0].dims()[2]);
    for (ElementType element : results) op.types.push_back({element, dims});
    return b.add(std::move(op)).results();
  }

  Values queries, keys, values;  // All of one type. The values are of one shape too.
  Values inputs;                 // Each has the shape of the scores.
  // None, or `first` and `end`, both I32[b, bands of queries]. Weights outside [first, end) are
  // zero.
  Values bounds;
  RegionPtr exponent;  // Gives an F32 that is not positive.
  RegionPtr weigh;     // Gives an F32 for each result.
  bool is_maximum = false;
};

}  // namespace kermes::ir
