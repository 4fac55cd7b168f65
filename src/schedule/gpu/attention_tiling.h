// How a workgroup shares out attention. Each wave has queries of its own, and they are the columns
// of both products, so all that a softmax combines is in one lane or in a few.
#pragma once

#include "schedule/attention_operands.h"
#include "schedule/gpu/tile/tiling.h"

namespace kermes::schedule::gpu {

struct AttentionTiling {
  int keys() const { return scores.rows.size; }
  int queries() const { return scores.columns.size; }

  // Whether the lane that gets a score is the only one that needs its weight. If not, weights go
  // through shared memory.
  bool holds_weights() const;

  kernel::MatrixInstruction instruction;
  // If so, both tilings have the instruction with its operands exchanged and its sums transposed.
  bool is_mirrored = false;
  // A matrix core spreads a query over lanes, so registers can hold it unless it is very wide.
  // Otherwise shared memory does.
  bool holds_queries = false;
  bool shares_key_inputs = false;  // If there is room for them: see key_inputs.h.
  Tiling scores;                   // [keys, queries], over a head.
  Tiling sums;                     // [features, queries], over the keys.
};

AttentionTiling choose_tiling(const AttentionShape& shape, const kernel::Gpu& gpu);

}  // namespace kermes::schedule::gpu
