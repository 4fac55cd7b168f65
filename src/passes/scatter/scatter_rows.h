// A Scatter's updates as rows. A row spans the window dimensions that no index offsets, so two rows
// meet wholly or not at all. Its key is its destination along the target's other dimensions.
#pragma once

#include "ir/term.h"

namespace kermes::passes {

class ScatterRows {
 public:
  static constexpr int64_t kNoKey = -1;  // Of a row that is dropped.

  explicit ScatterRows(const ir::Op& scatter);

  int64_t count() const { return count_; }
  int64_t width() const { return width_; }
  int64_t key_limit() const { return ir::product(ir::pick(op_.type().dims, keyed_)); }

  ir::Value keys(ir::Builder& b) const;                           // [count], of I64.
  ir::Value of_updates(ir::Builder& b, ir::Value updates) const;  // [count, width]
  // What a target holds at each key, likewise. That at kNoKey is arbitrary.
  ir::Value of_target(ir::Builder& b, ir::Value target, ir::Value keys) const;

  // Scatters the rows that are chosen, no two of which may have one key.
  ir::Value apply(ir::Value target, ir::Value keys, ir::Value rows, ir::Term is_chosen,
                  const ir::RegionPtr& combiner) const;
  ir::Value overwrite(ir::Value target, ir::Value keys, ir::Value rows, ir::Term is_chosen) const;

 private:
  ir::Value start_of(ir::Builder& b, int64_t component) const;
  // The indices of rows in a target that has a further leading dimension, of size 1.
  ir::Value indices(ir::Term keys, ir::Term leading) const;
  ir::Indexing indexing() const;
  ir::Dims window_dims() const;

  const ir::Op& op_;
  const ir::Indexing& map_;
  ir::Dims spanned_, across_;           // Dimensions of the updates,
  ir::Dims spanned_in_target_, keyed_;  // and of the target.
  int64_t count_ = 0, width_ = 0;
};

}  // namespace kermes::passes
