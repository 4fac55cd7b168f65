// Finds attention among plain dots and reductions, in whatever layout its steps were written.
#pragma once

#include <map>

#include "passes/attention/loop_axes.h"

namespace kermes::passes {

// Scalar arithmetic on an F32 and on `inputs`.
struct Formula {
  ir::RegionPtr region;
  std::vector<Element> inputs;
};

// The parts of ir/attention.h, as elements of the program's own tensors.
struct AttentionPattern {
  LoopAxes axes;
  ir::Dims batch, queries, keys, depth, features;  // LoopAxes.
  ir::Dims result;                                 // Those of the second dot's result.
  Element query, key, value;
  Formula logit, weight;

  // Where `is_visible` is false the logit is `fill`, whatever the score.
  struct Mask {
    Formula is_visible;
    double fill = 0;
  };
  std::optional<Mask> mask;
};

// By the id of the second dot. Nothing else needs their scores, or anything made from them.
std::map<int, AttentionPattern> find_attention(const ir::Region& region);

}  // namespace kermes::passes
