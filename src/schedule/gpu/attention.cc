// Flash attention. Each workgroup owns some queries of one head, whose sums stay in registers while
// blocks of keys and values pass through shared memory. The values are on their way from global
// memory while the keys are multiplied, and the next keys while the values are.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "schedule/gpu/query_tile.h"
#include "schedule/gpu/schedules.h"
#include "support/arithmetic.h"

namespace kermes::schedule::gpu {

using ir::Opcode;
using kernel::Value;
using kernel::Values;
using enum ir::ElementType;

namespace {

// One workgroup's work.
class Tile {
 public:
  Tile(Context& c, const AttentionProblem& a, const AttentionTiling& t, const Index& batch,
       const Index& tile, const Index& thread)
      : c_(c),
        b_(c.b),
        a_(a),
        t_(t),
        batch_(batch),
        thread_(thread),
        blocks_(ceil_div(a.keys, t.keys())),
        queries_(b_, tile, t.queries(), a.queries),
        depth_(b_, 0, t.scores.depth, a.depth),
        features_(b_, 0, t.sums.rows.size, a.features),
        keys_(
            b_, c.gpu, t.scores, Panel::Role::Left,
            fused_operand(c, a.key, {a.key_runs, a.keys, a.depth},
                          [this](const Index& n, const Index& k) { return Indices{batch_, n, k}; }),
            thread),
        values_(
            b_, c.gpu, t.sums, Panel::Role::Left,
            fused_operand(c, a.value, {a.value_runs, a.features, a.keys},
                          [this](const Index& f, const Index& n) { return Indices{batch_, n, f}; }),
            thread),
        weights_(b_, t, thread),
        sums_(b_, t, t.sums, a.features) {
    for (int query : own_queries(t.scores)) {
      rows_[query] = {b_.variable(number(AttentionProblem::kLowestMax)), b_.variable(number(0)),
                      b_.variable(number(0))};
    }
  }

  void attend() {
    t_.holds_queries() ? hold_queries() : share_queries();
    if (a_.is_sparse()) return take_visible_blocks();
    keys_.store_to_shared({span(0), depth_, 0});
    b_.loop(blocks_, [&](const Index& block) { take_block(block); });
  }

  void finish() {
    auto [first_feature, first_query] = origin(t_.sums, thread_);
    int64_t lanes = std::gcd(a_.result_run, kVectorBytes / a_.result_bytes);
    for (const auto& [query, runs] : sums_.columns(lanes)) {
      const Row& row = rows_[query];
      Value normaliser = a_.normaliser(b_, over_keys(b_.get(row.total), &Tile::add),
                                       over_keys(b_.get(row.count), &Tile::add));
      Index m = first_query + query;
      for (const auto& [feature, sums] : runs) {
        Index f = first_feature + feature;
        Value x = b_.math(Opcode::Mul, {sums, normaliser});
        b_.when(b_.both(queries_.owns(m, 1), features_.owns(f, 1)), [&] {
          a_.finish(b_, c_.elements, {batch_, queries_.at(m, 1), features_.at(f, x->type.lanes)},
                    x);
        });
      }
    }
  }

 private:
  // A query's variables. Its lanes share one maximum, and each has its own total and count.
  struct Row {
    Value row_max, total, count;
  };
  using Combine = Value (Tile::*)(Value, Value);

  Value number(double x) { return b_.constant(F32, x); }
  Value add(Value x, Value y) { return b_.math(Opcode::Add, {x, y}); }
  Value larger(Value x, Value y) { return b_.larger(x, y); }
  Value where(Value condition, Value x, Value otherwise) {
    return condition ? b_.math(Opcode::Select, {condition, x, otherwise}) : x;
  }
  Span span(const Index& block) const { return {b_, block, t_.keys(), a_.keys}; }

  Value folded(Value start, Value vector, Combine combine) {
    for (int lane = 0; lane < vector->type.lanes; ++lane) {
      start = (this->*combine)(start, b_.extract(vector, lane));
    }
    return start;
  }

  // Over the lanes that share a query.
  Value over_keys(Value x, Combine combine) {
    for (int bit = 0; kernel::Step step : t_.scores.instruction.sums.lane_bits) {
      if (step.row > 0) x = (this->*combine)(x, b_.exchange_lanes(x, 1 << bit));
      ++bit;
    }
    return x;
  }

  // Subtracting first keeps it exact where a mask has made both huge.
  Value power(Value logit, Value row_max) {
    Value difference = b_.math(Opcode::Sub, {logit, row_max});
    return b_.exp2(b_.math(Opcode::Mul, {difference, number(std::numbers::log2e)}));
  }

  // A weight that no input scales is not negative, and if it is NaN so is its total. So it is
  // rounded without the usual care, and a tie goes up.
  Value rounded(Value weight) {
    ir::ElementType type = t_.instruction.operand;
    if (type == F32 || a_.scales_weights()) return b_.convert(weight, type);
    if (type == F16) return b_.convert(b_.math(Opcode::Abs, {weight}), type);
    Value bits = b_.math(Opcode::Add, {b_.bitcast(weight, U32), b_.constant(U32, 0x8000)});
    return b_.bitcast(b_.convert(b_.math(Opcode::ShiftRight, {bits, b_.constant(U32, 16)}), U16),
                      type);
  }

  int64_t depth_steps() const { return ceil_div(a_.depth, t_.scores.step_depth()); }

  void hold_queries() {
    const Tiling& t = t_.scores;
    ir::ElementType type = t_.instruction.operand;
    auto lanes = static_cast<int>(std::gcd(a_.query_runs.depth, kVectorBytes / byte_size(type)));
    for (int step = 0; step < depth_steps(); ++step) {
      held_queries_.push_back(right_operand(b_, t, [&](int query) {
        Index m = queries_.at(origin(t, thread_).column + query, 1);
        Values parts;
        for (int i = 0; i < t.lane_step(); i += lanes) {
          Index k = run_start(t, thread_) + step * t.step_depth() + i;
          Value x = b_.convert(c_.elements.at(a_.query, {batch_, m, depth_.at(k, lanes)}), type);
          parts.push_back(b_.splat(where(depth_.owns(k, lanes), x, b_.constant(type, 0)), lanes));
        }
        return b_.join(parts);
      }));
    }
  }

  void share_queries() {
    Panel::Operand operand =
        fused_operand(c_, a_.query, {a_.query_runs, a_.queries, a_.depth},
                      [this](const Index& m, const Index& k) { return Indices{batch_, m, k}; });
    shared_queries_.emplace(b_, c_.gpu, t_.scores, Panel::Role::Right, operand, thread_)
        .store_to_shared({queries_, depth_, 0});
  }

  // Without matrix cores a step is hundreds of instructions, and is written once.
  void for_steps(int64_t steps, const Body& body) {
    if (!t_.instruction.uses_matrix_core()) return b_.loop(steps, body);
    for (int step = 0; step < steps; ++step) body(step);
  }

  // The block's keys are already in shared memory.
  void take_block(const Index& block) {
    Panel::Block values{features_, span(block), 0};
    b_.barrier();
    values_.fetch(values);
    b_.fence();
    QuerySums scores(b_, t_, t_.scores, t_.keys());
    for_steps(depth_steps(), [&](const Index& step) {
      Fragments queries =
          shared_queries_ ? shared_queries_->read(step, 0) : held_queries_[step.offset()];
      scores.add_product(keys_.read(step, 0), queries);
    });
    weigh(scores, span(block));
    b_.fence();
    values_.store_to_shared(values);

    Panel::Block next{span((block + 1) % blocks_), depth_, 0};
    b_.barrier();
    if (blocks_ > 1) keys_.fetch(next);
    b_.fence();
    std::optional<QuerySums> of_block;
    if (t_.sums.is_blocked) of_block.emplace(b_, t_, t_.sums, a_.features);
    for_steps(t_.sums.steps(), [&](const Index& step) {
      Fragments weights = weights_.read(step);
      (of_block ? *of_block : sums_).add_product(values_.read(step, 0), weights);
    });
    if (of_block) sums_.add(*of_block);
    b_.fence();
    if (blocks_ > 1) keys_.store_to_shared(next);
  }

  void weigh(const QuerySums& scores, const Span& keys) {
    kernel::Layout::Place first = origin(t_.scores, thread_);
    int64_t lanes = kVectorBytes / byte_size(t_.instruction.operand);
    Columns columns = scores.columns(a_.keys < t_.keys() ? std::gcd(a_.keys, lanes) : lanes);
    std::map<int, Value> scales;
    for (auto& [query, runs] : columns) {
      const Row& row = rows_[query];
      Index m = queries_.at(first.column + query, 1);
      auto place = [&](int key, Value x) {
        return Indices{batch_, m, keys.at(first.row + key, x->type.lanes)};
      };
      Value old_max = b_.get(row.row_max), row_max = old_max;
      for (auto& [key, x] : runs) {
        x = where(keys.owns(first.row + key, x->type.lanes),
                  a_.logit(c_.elements, place(key, x), x), number(-INFINITY));
        row_max = folded(row_max, x, &Tile::larger);
      }
      row_max = over_keys(row_max, &Tile::larger);
      scales[query] =
          where(b_.math(Opcode::Less, {old_max, row_max}), power(old_max, row_max), number(1));

      Value total = number(-0.0);
      Value count = b_.get(row.count);
      for (auto& [key, x] : runs) {
        Value powers = power(x, row_max);
        AttentionProblem::Weight w = a_.weigh(b_, c_.elements, place(key, x), powers);
        total = folded(total, powers, &Tile::add);
        if (a_.counts_keys()) count = folded(count, w.count, &Tile::add);
        Value is_owned = a_.scales_weights() ? keys.owns(first.row + key, x->type.lanes) : nullptr;
        x = rounded(where(is_owned, w.weight, number(0)));
      }
      b_.set(row.row_max, row_max);
      b_.set(row.total, b_.mul_add(b_.get(row.total), scales[query], total));
      b_.set(row.count, count);
    }
    weights_.write(std::move(columns));
    sums_.scale(scales);
  }

  // Whether any thread has a query that hidden keys would matter to.
  Value any_unsettled() {
    Value vote = number(0);
    for (const auto& [query, row] : rows_) {
      Value total = over_keys(b_.get(row.total), &Tile::add);
      vote = where(a_.is_settled(b_, c_.elements, b_.get(row.row_max), total), vote, number(1));
    }
    int wave_size = t_.scores.wave_size(), waves = t_.scores.columns.waves;
    for (int step = 1; step < wave_size; step *= 2) vote = add(vote, b_.exchange_lanes(vote, step));
    kernel::ArrayRef votes = b_.shared("votes", F32, waves);
    b_.when(b_.less(thread_ % wave_size, 1), [&] { b_.store(votes, thread_ / wave_size, vote); });
    b_.barrier();
    return b_.math(Opcode::Less,
                   {number(0), folded(number(0), b_.load(votes, b_.lanes(waves)), &Tile::add)});
  }

  // The hidden blocks follow the visible ones, wrapping round, but only if they matter.
  void take_visible_blocks() {
    auto [first_key, end] = a_.reach(b_, c_.elements, batch_, queries_.at(0, 1), t_.queries());
    Index first = Clamped(b_, first_key / t_.keys(), blocks_).index;
    Value last_visible =
        b_.math(Opcode::Max, {b_.value_of((end - 1) / t_.keys() - first), b_.value_of(0)});
    keys_.store_to_shared({span(first), depth_, 0});
    Value taken = b_.variable(b_.value_of(0));
    b_.repeat([&] {
      Index i = b_.index_of(b_.get(taken), 0, blocks_ - 1);
      take_block((first + i) % blocks_);
      b_.set(taken, b_.value_of(i + 1));
      Value goes_on = b_.variable(b_.less(i, blocks_ - 1));
      b_.when(b_.both(b_.get(goes_on), b_.math(Opcode::Equal, {b_.value_of(i), last_visible})),
              [&] { b_.set(goes_on, any_unsettled()); });
      return b_.get(goes_on);
    });
  }

  Context& c_;
  kernel::Builder& b_;
  const AttentionProblem& a_;
  const AttentionTiling& t_;
  Index batch_, thread_;
  int64_t blocks_;
  Span queries_, depth_, features_;
  Panel keys_, values_;
  std::optional<Panel> shared_queries_;
  std::vector<Fragments> held_queries_;  // By step.
  Weights weights_;
  QuerySums sums_;
  std::map<int, Row> rows_;  // By query.
};

}  // namespace

void attention(Context& c) {
  AttentionProblem a(c.fusion);
  AttentionTiling t = choose_tiling(a, c.gpu);
  int64_t tiles = ceil_div(a.queries, t.queries()), groups = a.batches * tiles;
  for_groups(c, groups, t.scores.threads(), [&](const Index& group, const Index& thread) {
    // Under a causal mask the last queries take longest, so they start first.
    Index number = by_chiplet(c.b, c.gpu, group, groups);
    Tile tile(c, a, t, number / tiles, tiles - 1 - number % tiles, thread);
    tile.attend();
    tile.finish();
  });
}

}  // namespace kermes::schedule::gpu
