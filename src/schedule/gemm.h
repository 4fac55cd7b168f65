// A Contraction fusion as plain matrix products: result[b, m, n] = sum over k of
// left[b, m, k] * right[b, k, n]. Transposes, windows and all other fused work are behind the
// accessors, so that a schedule serves dots and convolutions alike.
#pragma once

#include "ir/dot.h"
#include "schedule/elements.h"
#include "schedule/runs.h"

namespace kermes::schedule {

class Gemm {
 public:
  // The sides are chosen so that the result is contiguous along n, and k is ordered so that the
  // larger operand is read as nearly in order as it can be.
  explicit Gemm(const plan::Fusion& fusion);

  int64_t batches = 1, rows = 1, columns = 1, depth = 1;
  ir::ElementType accumulator;

  Runs left_runs, right_runs;
  // As Runs, but of elements that are any one `step` apart, as those of a strided window are.
  struct Walk {
    int64_t run = 1, step = 1;
  };
  struct Walks {
    Walk outer, depth;
  };
  Walks left_walks, right_walks;
  int64_t result_run = 1;  // Along n.
  int result_bytes = 1;    // Of an element of the widest result.

  // Whether adding so many products or partial sums in series would lose digits of the result.
  bool is_too_long(int64_t series) const;

  bool is_ragged() const { return dot_.opcode == ir::Opcode::RaggedDot; }
  // The last of a batch's blocks of `size` terms that must be added.
  Index last_block(kernel::Builder& b, Elements& elements, const Index& batch, int64_t size) const;

  ir::Value left_value() const { return left_.value; }
  ir::Value right_value() const { return right_.value; }
  Indices left_indices(const Index& batch, const Index& m, const Index& k) const;
  Indices right_indices(const Index& batch, const Index& k, const Index& n) const;

  // Operand elements, in their own type: to convert one is to wait for its load.
  kernel::Value left(Elements& elements, const Index& batch, const Index& m, const Index& k) const;
  kernel::Value right(Elements& elements, const Index& batch, const Index& k, const Index& n) const;
  // Computes the fusion's results from a finished sum, and stores them unless `is_wanted` is false.
  void finish(kernel::Builder& b, Elements& elements, const Index& batch, const Index& m,
              const Index& n, kernel::Value sum, kernel::Value is_wanted = nullptr) const;

 private:
  struct Side {
    ir::Value value;
    Dims labels;
    Dims own;  // The labels that only it has.
  };

  // An index for each label.
  Indices by_label(const Index& batch, const Index& m, const Index& n, const Index& k) const;
  void order_depth(const plan::Fusion& fusion, const Side& side);
  Walks find_walks(const plan::Fusion& fusion, const Side& side) const;

  const ir::Values& results_;
  const ir::Op& dot_;
  ir::DotLabels labels_;
  Side left_, right_;
};

}  // namespace kermes::schedule
