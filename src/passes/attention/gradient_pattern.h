// Recognises the sums over scores that autodiff leaves. It does not need to know their algebra: any
// element-wise work on one or two products will do, so masks, caps and dropout come by themselves.
#pragma once

#include "passes/attention/attention_pattern.h"

namespace kermes::passes {

// The widths of a head that attention's kernels take.
inline constexpr int64_t kMinHead = 8, kMaxHead = 256;

// The parts of ir/attention_gradient.h, as elements of the program's own tensors.
struct GradientPattern {
  LoopAxes axes;
  ir::Dims batch, queries, keys, features;  // LoopAxes.
  ir::Dims summed;  // The keys, and those of the batch that the program also sums over.
  std::vector<ScoreProduct> products;  // In the order of the program.
  struct Output {
    Element weights, value, result;  // A Reduce has no value.
  };
  std::vector<Output> outputs;
  bool is_maximum = false;

  ir::RegionPtr exponent;  // It takes the inputs of `weigh`.
  Formula weigh;
  // The weights are zero where this hides a score; but with `row_max`, only if that is far above
  // the fill.
  std::optional<Mask> mask;
  std::optional<Element> row_max;

  // A softmax's gradient sums dP * P over the keys. That is the sum of dO * O over a head, times
  // these, and so needs no scores.
  struct Shortcut {
    Element output;
    std::vector<Element> factors, divisors;
    bool is_negated = false;
  };
  std::optional<Shortcut> shortcut;
};

struct Relatives {
  const AttentionPattern* forward = nullptr;  // For a shortcut.
  const GradientPattern* sibling = nullptr;   // To be a second output, or else the match fails.
};

// `sum` is a Reduce or a Dot, and its operand `side` is made from scores.
std::optional<GradientPattern> match_gradient(const ir::Op& sum, int side,
                                              Relatives relatives = {});

}  // namespace kermes::passes
