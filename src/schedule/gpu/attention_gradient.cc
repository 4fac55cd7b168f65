// The gradient of flash attention. Its statistics are known, so each weight stands by itself.

#include <numeric>

#include "schedule/attention_gradient_problem.h"
#include "schedule/gpu/key_sweep.h"
#include "schedule/gpu/schedules.h"

namespace kermes::schedule::gpu {

using ir::Opcode;
using kernel::Value;
using kernel::Values;
using enum ir::ElementType;

namespace {

// One workgroup's work.
class Tile {
 public:
  Tile(Context& c, const AttentionGradientProblem& a, KeySweep& sweep)
      : c_(c), b_(c.b), a_(a), s_(sweep), t_(sweep.tiling), first_(origin(t_.scores, s_.thread)) {
    for (int query : own_queries(t_.scores)) totals_[query] = b_.variable(identity());
  }

  void sweep() {
    Index first = 0, count = s_.blocks;
    if (a_.is_sparse) {
      auto [first_key, end] =
          a_.reach(b_, c_.elements, s_.batch, s_.queries.at(0, 1), t_.queries());
      first = Clamped(b_, first_key / t_.keys(), s_.blocks).index;
      Index last = Clamped(b_, (end + t_.keys() - 1) / t_.keys(), s_.blocks + 1).index;
      count = b_.index_of(b_.math(Opcode::Max, {b_.value_of(last - first), b_.value_of(0)}), 0,
                          s_.blocks);
    }
    s_.begin(first);
    b_.loop(count, [&](const Index& i) {
      s_.take_block((first + i) % s_.blocks, [&](const std::vector<Columns>& scores,
                                                 const Span& keys) { return weigh(scores, keys); });
    });
  }

  void finish() {
    int64_t lanes = std::gcd(a_.features, kVectorBytes / byte_size(a_.element));
    for (int value = 0; value < a_.values; ++value) {
      s_.drain(value, lanes, [&](int, const Indices& place, Value sums) {
        a_.store(b_, c_.elements, value, place, sums);
      });
    }
    if (a_.values > 0) return;
    for (const auto& [query, variable] : totals_) {
      Value total = s_.over_keys(b_.get(variable), combine_);
      b_.when(s_.leads(query),
              [&] { a_.store(b_, c_.elements, 0, {s_.batch, row_of(query)}, total); });
    }
  }

 private:
  Value identity() { return b_.constant(F32, a_.identity()); }
  Index row_of(int query) const { return s_.queries.at(first_.column + query, 1); }

  std::vector<Columns> weigh(const std::vector<Columns>& scores, const Span& keys) {
    std::vector<Columns> weights(a_.values);
    for (const auto& [query, runs] : scores[0]) {
      Value of_block = identity();
      for (const auto& [key, run] : runs) {
        int lanes = run->type.lanes;
        Values own;
        for (const Columns& product : scores) own.push_back(product.at(query).at(key));
        own = a_.weigh(s_.inputs.beside(first_.row + key, lanes),
                       {s_.batch, row_of(query), keys.at(first_.row + key, lanes)}, own,
                       [&](Value x) { return quick_exp(b_, x); });
        Value is_owned = keys.owns(first_.row + key, lanes);
        for (Value& x : own)
          x = b_.splat(is_owned ? b_.math(Opcode::Select, {is_owned, x, identity()}) : x, lanes);
        if (a_.values == 0) of_block = s_.folded(of_block, own[0], combine_);
        for (int i = 0; i < a_.values; ++i)
          weights[i][query][key] = quick_round(b_, own[i], t_.instruction.operand);
      }
      if (a_.values == 0) b_.set(totals_[query], combine_(b_.get(totals_[query]), of_block));
    }
    return weights;
  }

  Context& c_;
  kernel::Builder& b_;
  const AttentionGradientProblem& a_;
  KeySweep& s_;
  const AttentionTiling& t_;
  kernel::Layout::Place first_;
  std::map<int, Value> totals_;  // By query, if there are no values.
  const KeySweep::Combine combine_ = [this](Value x, Value y) {
    return b_.math(a_.combiner(), {x, y});
  };
};

}  // namespace

void attention_gradient(Context& c) {
  AttentionGradientProblem a(c.fusion);
  // Under a causal mask the first keys take longest, and the last queries. Those start first.
  bool is_of_keys =
      a.values >= a.products;  // The queries' gradient has two products and one value.
  KeySweep::launch(c, a, is_of_keys, [&](KeySweep& sweep) {
    Tile tile(c, a, sweep);
    tile.sweep();
    tile.finish();
  });
}

}  // namespace kermes::schedule::gpu
