// An Attention fusion (ir/attention.h) as flash attention sees it: the schedules pass over the keys
// a block at a time, with an online softmax, and never store a score.
//
// For each query they keep the largest logit so far, `row_max`; the `total` of exp(logit -
// row_max); and the sums of the values, weighted by those. When the maximum rises, the other two
// are scaled down. It starts at the lowest finite number and passes over NaN, so a query ends with
// a total of 0 or NaN just where the plain softmax would be NaN.
#pragma once

#include "ir/attention.h"
#include "schedule/gemm.h"

namespace kermes::schedule {

class AttentionProblem {
  const ir::Op& op_;
  ir::Attention parts_;

 public:
  explicit AttentionProblem(const plan::Fusion& fusion);

  static constexpr double kLowestMax = -0x1.fffffep127;

  int64_t batches, queries, keys, depth, features;
  ir::Value query, key, value;
  Runs query_runs, key_runs, value_runs;  // As operands of the two products.
  int64_t result_run = 1;                 // Along the features.
  int result_bytes = 1;                   // Of an element of the widest result.
  int loaded_inputs = 0;                  // Arrays that are read beside the scores.

  // A place is {batch, query, key}. All numbers are F32.
  kernel::Value logit(Elements& elements, const Indices& place, kernel::Value score) const;

  // A mask after the softmax may leave a query no key, and its result is then not NaN but zero.
  // If there is one, schedules count the keys that it keeps.
  bool counts_keys() const;
  bool scales_weights() const;  // As dropout does.
  struct Weight {
    kernel::Value weight, count;
  };
  Weight weigh(kernel::Builder& b, Elements& elements, const Indices& place,
               kernel::Value power) const;

  // Whether some keys are known to be hidden from some queries.
  bool is_sparse() const { return !parts_.bounds.empty(); }
  // Bounds on the keys that any of `count` queries sees. Those past the last query do not count.
  struct Reach {
    Index first, end;
  };
  Reach reach(kernel::Builder& b, Elements& elements, const Index& batch, const Index& first_query,
              int64_t count) const;
  // Whether the masked blocks may be skipped. They may not if, say, the query has seen no key: its
  // softmax is then over the masked ones.
  kernel::Value is_settled(kernel::Builder& b, Elements& elements, kernel::Value row_max,
                           kernel::Value total) const;

  // What a query's sums are multiplied by at the end.
  kernel::Value normaliser(kernel::Builder& b, kernel::Value total, kernel::Value count) const;
  // Computes the fusion's results at {batch, query, feature}, and stores them.
  void finish(kernel::Builder& b, Elements& elements, const Indices& place, kernel::Value x) const;
};

}  // namespace kermes::schedule
