// Lays a pattern's tensors out as an attention op takes them, and finds what its mask hides.
#pragma once

#include "ir/substitute.h"
#include "ir/term.h"
#include "passes/attention/formula.h"

namespace kermes::passes {

struct OperandWriter {
  ir::Value arrange(const Element& x, const std::vector<ir::Dims>& dims) const;
  // As [batch, rows, columns].
  ir::Value factor(const Element& x, const ir::Dims& rows, const ir::Dims& columns,
                   ir::ElementType type) const;
  ir::Values inputs(const Formula& formula, const ir::Dims& its_batch) const;

  // For each square of a band's side, whether it is needed: as Bool[batch, queries, keys].
  struct Squares {
    ir::Term are_needed;
    ir::Dims batch;  // Most masks are the same for every head.
  };
  Squares visible_squares(const Mask& mask) const;
  // Adds the bands in which a softmax may give weight to hidden scores, since it has no others.
  Squares with_unsettled(const Squares& squares, const Element& row_max, double fill) const;
  ir::Values bounds(const Squares& squares) const;  // The op's `first` and `end`.

  ir::Builder& b;
  const ir::Substitution::Copy& copy;
  const LoopAxes& axes;
  const ir::Dims &batch, &queries, &keys;
};

// What `x` was widened from, or else itself.
Element narrowest(LoopAxes axes, const Element& x);

}  // namespace kermes::passes
