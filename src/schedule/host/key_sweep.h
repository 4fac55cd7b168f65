// One task's pass over attention's keys. It owns some queries of one head. It packs a block of keys
// and values, which stays in the L2 cache, and takes the queries through it a strip of one tile's
// rows at a time: scores, weights and weighted values. The scores never leave the L1 cache.
#pragma once

#include <deque>

#include "schedule/attention_operands.h"
#include "schedule/host/panels.h"

namespace kermes::schedule::host {

class KeySweep {
 public:
  KeySweep(Context& c, const AttentionOperands& a);

  // Runs `body` for each task, once its queries are packed and its sums are zero.
  void for_tasks(const std::function<void()>& body);
  // Takes every block, from `first` on and wrapping round, through each strip for which `is_needed`
  // is true or null. `weigh` gets each query, and its row within the strip.
  using Weigh = std::function<void(const Index& m, const Index& row)>;
  void take_blocks(const Index& first,
                   const std::function<kernel::Value(const Part& strip)>& is_needed,
                   const Weigh& weigh);
  // Whether the mask's bounds let a strip see the block.
  kernel::Value sees_block(const Part& strip);

  // The scores of each product, which `weigh` turns into the weights of each value.
  kernel::Value score(int product, const Index& row, const Index& n) {
    return b_.load(scores_[product], at(row, n));
  }
  void set_weight(int value, const Index& row, const Index& n, kernel::Value x) {
    b_.store(scores_[value], at(row, n), x);
  }
  kernel::Value sum(int value, const Index& m, const Index& f);
  void scale_sums(const Index& m, kernel::Value factor);  // Those of the first value.

  // {batch, query, key}, and {batch, query}.
  Indices place(const Index& m, const Index& n) {
    return {batch, within(m, a_.queries), within(n, a_.keys)};
  }
  Indices place(const Index& m) { return {batch, within(m, a_.queries)}; }
  // Combines the lanes of a whole vector, in every lane.
  kernel::Value folded(kernel::Value x,
                       const std::function<kernel::Value(kernel::Value, kernel::Value)>& combine);
  kernel::Value padded(kernel::Value x, double fill);

  int lanes, height;  // Of a vector, and of a strip.
  int64_t task_rows = 1, block_keys = 1;
  Index batch;
  Part rows, block;

 private:
  void choose_blocking(const kernel::Cpu& cpu);
  Index at(const Index& row, const Index& n) const { return row * block_keys + n - block.begin(); }
  Index within(const Index& index, int64_t extent);
  kernel::Value read(ir::Value x, const Index& row, const Index& column);
  void pack();
  void find_scores(int product, const Index& top);
  void add_values(int value, const Index& top);

  kernel::Builder& b_;
  Elements& elements_;
  const AttentionOperands& a_;
  std::vector<Tiling> key_tilings_, value_tilings_;  // All have one tile.
  int64_t groups_ = 1, width_ = 1;                   // The second is of a row of sums.
  std::deque<Panels> keys_, values_;
  std::vector<kernel::ArrayRef> queries_, scores_, sums_;
};

}  // namespace kermes::schedule::host
