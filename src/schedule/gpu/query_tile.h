// The matrices of attention that have a column for each query, as one thread of a wave sees them.
#pragma once

#include <map>

#include "schedule/gpu/attention_tiling.h"
#include "schedule/gpu/tile/panel.h"

namespace kermes::schedule::gpu {

// A thread's vectors: by query, and then by first row. Both count from `origin`, below.
using Columns = std::map<int, std::map<int, kernel::Value>>;

// The first row and the first query that a thread has of either product's sums.
kernel::Layout::Place origin(const Tiling& tiling, const Index& thread);
// And the queries that it has, from there.
std::vector<int> own_queries(const Tiling& tiling);

// The sums of one of the two products. They start at zero.
class QuerySums {
 public:
  // Fragments that lie beyond `rows` are left out.
  QuerySums(kernel::Builder& b, const AttentionTiling& tilings, const Tiling& tiling, int64_t rows);

  void add_product(const Fragments& left, const Fragments& right);
  void add(const QuerySums& other);
  void scale(const std::map<int, kernel::Value>& by_query);
  // In vectors of neighbouring rows, whose length divides `lanes`.
  Columns columns(int64_t lanes) const;

 private:
  kernel::Builder& b_;
  const AttentionTiling& tilings_;
  const Tiling& t_;
  std::vector<kernel::Values> variables_;  // By fragment of rows, and of queries.
};

// The right operand for one step, from the Tiling::lane_step elements that `run` gives for a query.
Fragments right_operand(kernel::Builder& b, const Tiling& tiling,
                        const std::function<kernel::Value(int query)>& run);
// Where those begin within the step.
Index run_start(const Tiling& tiling, const Index& thread);

// Takes weights from the layout of the first product's sums to that of the second's right operand.
class Weights {
 public:
  Weights(kernel::Builder& b, const AttentionTiling& tilings, Index thread);

  void write(Columns weights);
  Fragments read(const Index& step) const;  // After a barrier.

 private:
  kernel::Builder& b_;
  const AttentionTiling& t_;
  Index thread_;
  Columns held_;
  kernel::Steps readers_, writers_;
  int cell_;
  Swizzle swizzle_;
  kernel::ArrayRef shared_;
};

}  // namespace kermes::schedule::gpu
