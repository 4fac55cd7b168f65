// One workgroup's pass over attention's keys. It owns some queries of one head, whose sums stay in
// registers while blocks of keys and values pass through shared memory. The values are on their way
// from global memory while the keys are multiplied, and the next keys while the values are.
#pragma once

#include <deque>

#include "schedule/gpu/key_inputs.h"
#include "schedule/gpu/query_tile.h"

namespace kermes::schedule::gpu {

class KeySweep {
 public:
  // A workgroup for each tile of queries. The last start first, unless `ascends`.
  static void launch(Context& c, const AttentionOperands& a, bool ascends,
                     const std::function<void(KeySweep&)>& body);

  KeySweep(Context& c, const AttentionOperands& a, const AttentionTiling& t, Index batch,
           const Index& tile, Index thread);

  // Takes each product's scores for some keys, and gives the weights of each value.
  using Weigh = std::function<std::vector<Columns>(std::vector<Columns> scores, const Span& keys)>;
  // Each block but the one given to `begin` follows the one before it, wrapping round.
  void begin(const Index& block);
  void take_block(const Index& block, const Weigh& weigh);

  // Combines the lanes of a vector, or the lanes of a wave that share a query.
  using Combine = std::function<kernel::Value(kernel::Value, kernel::Value)>;
  kernel::Value folded(kernel::Value start, kernel::Value vector, const Combine& combine) const;
  kernel::Value over_keys(kernel::Value x, const Combine& combine) const;
  // Whether this is the first of the threads that own a query, which counts from `origin`.
  kernel::Value leads(int query) const;

  // Visits this thread's finished sums, in vectors whose length divides `lanes`.
  using Visit = std::function<void(int query, const Indices& place, kernel::Value sums)>;
  void drain(int value, int64_t lanes, const Visit& visit) const;

  const AttentionTiling& tiling;
  const Index batch, thread;
  const int64_t blocks;
  const Span queries;
  std::deque<QuerySums> sums;  // By value.
  KeyInputs inputs;

 private:
  struct Product {
    Span depth;
    int64_t steps;
    Panel keys;
    std::optional<Panel> shared_queries;
    std::vector<Fragments> held_queries;  // By step.
  };

  Span span(const Index& block) const { return {b_, block, tiling.keys(), a_.keys}; }
  void hold_queries(size_t index);
  void share_queries(size_t index);
  void for_steps(int64_t steps, const Body& body);

  Context& c_;
  kernel::Builder& b_;
  const AttentionOperands& a_;
  Span features_;
  std::deque<Product> products_;
  std::deque<Panel> values_;
  std::deque<Weights> weights_;
};

// An F32 as an operand of a product, where it does not matter how a tie goes.
kernel::Value quick_round(kernel::Builder& b, kernel::Value x, ir::ElementType type);

// e^(scale * x), in two instructions.
kernel::Value quick_exp(kernel::Builder& b, kernel::Value x, double scale = 1);

}  // namespace kermes::schedule::gpu
