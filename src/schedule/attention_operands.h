// What flash attention and its gradient have in common: for a block of keys at a time they multiply
// queries by keys, turn the scores into weights, and multiply those by values.
#pragma once

#include "ir/problem_sizes.h"
#include "schedule/elements.h"
#include "schedule/runs.h"

namespace kermes::schedule {

// What a choice of tiling depends on.
struct AttentionShape : ir::AttentionSizes {
  // By product or by value, as operands of a matrix product.
  std::vector<Runs> query_runs, key_runs, value_runs;
  int loaded_inputs = 0;   // Arrays that are read beside each block's scores.
  ir::Values key_inputs;   // Those of them that are F32, and the same for every query.
  bool is_sparse = false;  // Some keys are known to be hidden from some queries.
};

class AttentionOperands : public AttentionShape {
 public:
  AttentionOperands(const plan::Fusion& fusion, ir::Values its_queries, ir::Values its_keys,
                    ir::Values its_values, const ir::Values& inputs, ir::Values bounds);

  ir::Values query, key, value;
  int64_t depth_of(size_t product) const { return key[product].dims()[2]; }

  // Bounds on the keys that any of `count` queries sees. Those past the last query do not count.
  struct Reach {
    Index first, end;
  };
  Reach reach(kernel::Builder& b, Elements& elements, const Index& batch, const Index& first_query,
              int64_t count) const;

 private:
  ir::Values bounds_;
};

}  // namespace kermes::schedule
