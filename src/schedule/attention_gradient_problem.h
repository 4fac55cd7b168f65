// An AttentionGradient fusion (ir/attention_gradient.h) as the schedules see it.
//
// A gradient subtracts the largest logit that the forward pass found. So that the difference is
// exact however large the logits are, each schedule sums a score's terms in the same order in both.
#pragma once

#include "ir/attention_gradient.h"
#include "schedule/attention_operands.h"

namespace kermes::schedule {

class AttentionGradientProblem : public AttentionOperands {
 public:
  explicit AttentionGradientProblem(const plan::Fusion& fusion);

  // A weight for each result, from each product's score at {batch, query, key}. All are F32.
  kernel::Values weigh(Elements& elements, const Indices& place, kernel::Values scores,
                       const std::function<kernel::Value(kernel::Value)>& exp) const;

  // With no values, how the weights are combined, and what that starts from.
  ir::Opcode combiner() const { return parts_.is_maximum ? ir::Opcode::Max : ir::Opcode::Add; }
  double identity() const;

  // The place is {batch, query, feature}, or with no values {batch, query}.
  void store(kernel::Builder& b, Elements& elements, int result, const Indices& place,
             kernel::Value x) const;

 private:
  AttentionGradientProblem(const plan::Fusion& fusion, ir::AttentionGradient parts);

  const ir::Values& results_;
  const ir::Op& op_;
  ir::AttentionGradient parts_;
};

}  // namespace kermes::schedule
