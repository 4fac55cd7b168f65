// An Attention fusion (ir/attention.h) as flash attention sees it: the schedules pass over the keys
// a block at a time, with an online softmax, and never store a score.
//
// For each query they keep the largest logit so far, `row_max`; the `total` of exp(logit -
// row_max); and the sums of the values, weighted by those. When the maximum rises, the other two
// are scaled down. It starts at the lowest finite number and passes over NaN, so a query ends with
// a total of 0 or NaN just where the plain softmax would be NaN.
#pragma once

#include "ir/attention.h"
#include "schedule/attention_operands.h"

namespace kermes::schedule {

class AttentionProblem : public AttentionOperands {
 public:
  explicit AttentionProblem(const plan::Fusion& fusion);

  static constexpr double kLowestMax = -0x1.fffffep127;

  int64_t result_run = 1;  // Along the features.
  int result_bytes = 1;    // Of an element of the widest result.

  // A place is {batch, query, key}. All numbers are F32.
  kernel::Value logit(Elements& elements, const Indices& place, kernel::Value score) const;
  // The factor, if a logit is only its score times a constant that keeps its order and its range.
  std::optional<double> plain_scale() const;

  // A mask after the softmax may leave a query no key, and its result is then not NaN but zero.
  // If there is one, schedules count the keys that it keeps.
  bool counts_keys() const;
  bool scales_weights() const;  // As dropout does.
  struct Weight {
    kernel::Value weight, count;
  };
  Weight weigh(kernel::Builder& b, Elements& elements, const Indices& place,
               kernel::Value power) const;

  // Whether the masked blocks may be skipped. They may not if, say, the query has seen no key: its
  // softmax is then over the masked ones.
  kernel::Value is_settled(kernel::Builder& b, Elements& elements, kernel::Value row_max,
                           kernel::Value total) const;

  // What a query's sums are multiplied by at the end.
  kernel::Value normaliser(kernel::Builder& b, kernel::Value total, kernel::Value count) const;
  // Computes the fusion's results at {batch, query, feature}, and stores them.
  void finish(kernel::Builder& b, Elements& elements, const Indices& place, kernel::Value x) const;
  // Likewise those that come from the statistics of {batch, query}.
  void finish_row(kernel::Builder& b, Elements& elements, const Indices& place,
                  kernel::Value row_max, kernel::Value total) const;

 private:
  AttentionProblem(const plan::Fusion& fusion, ir::Attention parts);

  const ir::Op& op_;
  ir::Attention parts_;
};

}  // namespace kermes::schedule
