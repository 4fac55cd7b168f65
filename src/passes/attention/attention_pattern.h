// Recognises attention's forward pass, in whatever layout its steps were written.
#pragma once

#include "passes/attention/formula.h"

namespace kermes::passes {

// What is known of a region's ops, by id.
struct Graph {
  explicit Graph(const ir::Region& region);

  std::vector<std::vector<const ir::Op*>> users;
  std::vector<bool> is_result;
  std::vector<bool> has_total;  // Whether it is made from a reduction of exponentials.
};

// The parts of ir/attention.h, as elements of the program's own tensors.
struct AttentionPattern {
  // Not so if several heads share their scores.
  bool has_own_statistics() const {
    int64_t rows = axes.extent(ir::joined(batch, queries));
    return row_max.value.type().size() == rows && total.value.type().size() == rows;
  }

  LoopAxes axes;
  ir::Dims batch, queries, keys, features;  // LoopAxes.
  ir::Dims result_axes;
  ScoreProduct product;
  Element weights, value, result;  // The second dot's operands, and its result.
  Element row_max, total;          // The softmax's two Reduce ops.
  bool guards_total = false;       // The sum leaves out the logits that are -inf.
  Formula logit, weight;
  std::optional<Mask> mask;
};

// If `dot` multiplies a softmax of scores by values.
std::optional<AttentionPattern> match_attention(const Graph& graph, const ir::Op& dot);

}  // namespace kermes::passes
