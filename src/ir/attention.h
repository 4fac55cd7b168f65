// The Attention op, which passes/attention/fuse_attention.h makes:
//
//     scores[b, m, n] = sum over k of query[b, m, k] * key[b, n, k]
//     result[b, m, f] = sum over n of weight(softmax over n of logit(scores)) * value[b, n, f]
//
// Its operands are the query, key and value, of one type, and then the others in the order below.
// Its two regions hold scalar arithmetic. Each takes an F32 and an element of each of its inputs.
//
// Two more results, both F32[b, m], are the softmax's statistics: the largest logit, and the total
// of exp(logit - that). The total is 0 where all logits are -inf. In a partial Attention the
// largest logit is never NaN or -inf.
#pragma once

#include "ir/builder.h"

namespace kermes::ir {

// So many queries share their bounds.
inline constexpr int64_t kAttentionBand = 32;

// A logit that is so far below the largest has no weight: exp(-x) is zero well before this.
inline constexpr double kVanishingLogit = 256;

struct Attention {
  // What a dimension of the result is a part of. Those of one role are in row-major order.
  enum Role { kBatch, kQuery, kFeature };

  static Attention of(const Op& op) {
    auto next = op.operands.begin() + 3;
    auto inputs = [&](const RegionPtr& region) {
      auto first = next;
      next += std::ssize(region->parameters) - 1;
      return Values(first, next);
    };
    return {
        op.operands[0],          op.operands[1], op.operands[2],        op.regions[0],
        inputs(op.regions[0]),   op.regions[1],  inputs(op.regions[1]), {next, op.operands.end()},
        op.get<AttentionRoles>()};
  }

  Values add_to(Builder& b, Type type) const {
    Values operands = joined(joined({query, key, value}, logit_inputs), weight_inputs);
    Type rows{ElementType::F32, {query.dims()[0], query.dims()[1]}};
    Op op{Opcode::Attention,
          joined(operands, bounds),
          {std::move(type), rows, rows},
          roles,
          {logit, weight}};
    return b.add(std::move(op)).results();
  }

  Value query, key, value;
  RegionPtr logit;      // From a score to an F32.
  Values logit_inputs;  // Each has the shape of the scores.
  // From a probability to an F32 in proportion to it, and a Bool that is false where that F32 is
  // zero even for NaN.
  RegionPtr weight;
  Values weight_inputs;
  // None, or `first` and `end`, both I32[b, bands of queries], and an F32 scalar. Outside [first,
  // end) every logit is that scalar, and the values are finite.
  Values bounds;
  AttentionRoles roles;
};

}  // namespace kermes::ir
