// Flash attention: an online softmax between the two products of a KeySweep.

#include <cmath>
#include <numeric>

#include "schedule/attention_problem.h"
#include "schedule/gpu/key_sweep.h"
#include "schedule/gpu/schedules.h"

namespace kermes::schedule::gpu {

using ir::Opcode;
using kernel::Value;
using enum ir::ElementType;

namespace {

// One workgroup's work.
class Tile {
 public:
  Tile(Context& c, const AttentionProblem& a, KeySweep& sweep)
      : c_(c), b_(c.b), a_(a), s_(sweep), t_(sweep.tiling) {
    for (int query : own_queries(t_.scores)) {
      rows_[query] = {b_.variable(number(AttentionProblem::kLowestMax)), b_.variable(number(0)),
                      b_.variable(number(0))};
    }
  }

  void attend() {
    if (a_.is_sparse) return take_visible_blocks();
    s_.begin(0);
    b_.loop(s_.blocks, [&](const Index& block) { take_block(block); });
  }

  void finish() {
    std::map<int, Value> normalisers;
    for (const auto& [query, row] : rows_) {
      Value total = s_.over_keys(b_.get(row.total), add_);
      normalisers[query] = a_.normaliser(b_, total, s_.over_keys(b_.get(row.count), add_));
      b_.when(s_.leads(query), [&] {
        Index m = s_.queries.at(origin(t_.scores, s_.thread).column + query, 1);
        Value row_max = b_.get(row.row_max);
        if (scale_) row_max = a_.logit(c_.elements, {s_.batch, m, 0}, row_max);
        a_.finish_row(b_, c_.elements, {s_.batch, m}, row_max, total);
      });
    }
    s_.drain(0, std::gcd(a_.result_run, kVectorBytes / a_.result_bytes),
             [&](int query, const Indices& place, Value sums) {
               a_.finish(b_, c_.elements, place,
                         b_.math(Opcode::Mul, {sums, normalisers.at(query)}));
             });
  }

 private:
  // A query's variables. Its lanes share one maximum, and each has its own total and count.
  struct Row {
    Value row_max, total, count;
  };

  Value number(double x) { return b_.constant(F32, x); }
  Value where(Value condition, Value x, Value otherwise) {
    return condition ? b_.math(Opcode::Select, {condition, x, otherwise}) : x;
  }

  // Subtracting first keeps it exact where a mask has made both huge.
  Value power(Value logit, Value row_max) {
    return quick_exp(b_, b_.math(Opcode::Sub, {logit, row_max}), scale_.value_or(1));
  }

  // A weight that no input scales is not negative, and if it is NaN so is its total. So it is
  // rounded without the usual care, and a tie goes up.
  Value rounded(Value weight) {
    ir::ElementType type = t_.instruction.operand;
    if (type != BF16 || a_.scales_weights()) return quick_round(b_, weight, type);
    Value bits = b_.math(Opcode::Add, {b_.bitcast(weight, U32), b_.constant(U32, 0x8000)});
    return b_.bitcast(b_.convert(b_.math(Opcode::ShiftRight, {bits, b_.constant(U32, 16)}), U16),
                      type);
  }

  void take_block(const Index& block) {
    s_.take_block(block, [&](std::vector<Columns> scores, const Span& keys) {
      return std::vector{weigh(std::move(scores[0]), keys)};
    });
  }

  Columns weigh(Columns columns, const Span& keys) {
    kernel::Layout::Place first = origin(t_.scores, s_.thread);
    std::map<int, Value> scales;
    for (auto& [query, runs] : columns) {
      const Row& row = rows_[query];
      Index m = s_.queries.at(first.column + query, 1);
      auto place = [&](int key, Value x) {
        return Indices{s_.batch, m, keys.at(first.row + key, x->type.lanes)};
      };
      auto beside = [&](int key, Value x) -> Elements& {
        return s_.inputs.beside(first.row + key, x->type.lanes);
      };
      Value old_max = b_.get(row.row_max), row_max = old_max;
      for (auto& [key, x] : runs) {
        x = where(keys.owns(first.row + key, x->type.lanes),
                  scale_ ? x : a_.logit(beside(key, x), place(key, x), x), number(-INFINITY));
        row_max = s_.folded(row_max, x, larger_);
      }
      row_max = s_.over_keys(row_max, larger_);
      scales[query] =
          where(b_.math(Opcode::Less, {old_max, row_max}), power(old_max, row_max), number(1));

      Value total = nullptr;
      Value count = b_.get(row.count);
      for (auto& [key, x] : runs) {
        Value powers = power(x, row_max);
        AttentionProblem::Weight w = a_.weigh(b_, beside(key, x), place(key, x), powers);
        // In pairs, which several cards add with one instruction.
        int lanes = std::min(powers->type.lanes, 2);
        for (int lane = 0; lane < powers->type.lanes; lane += lanes) {
          Value terms = b_.extract(powers, lane, lanes);
          total = total ? add_(total, terms) : terms;
        }
        if (a_.counts_keys()) count = s_.folded(count, w.count, add_);
        Value is_owned = a_.scales_weights() ? keys.owns(first.row + key, x->type.lanes) : nullptr;
        x = rounded(where(is_owned, w.weight, number(0)));
      }
      b_.set(row.row_max, row_max);
      total = s_.folded(number(-0.0), total, add_);
      b_.set(row.total, b_.mul_add(b_.get(row.total), scales[query], total));
      b_.set(row.count, count);
    }
    s_.sums[0].scale(scales);
    return columns;
  }

  // Whether any thread has a query that hidden keys would matter to.
  Value any_unsettled() {
    Value vote = number(0);
    for (const auto& [query, row] : rows_) {
      Value total = s_.over_keys(b_.get(row.total), add_);
      vote = where(a_.is_settled(b_, c_.elements, b_.get(row.row_max), total), vote, number(1));
    }
    int wave_size = t_.scores.wave_size(), waves = t_.scores.columns.waves;
    for (int step = 1; step < wave_size; step *= 2)
      vote = add_(vote, b_.exchange_lanes(vote, step));
    kernel::ArrayRef votes = b_.shared("votes", F32, waves);
    b_.when(b_.less(s_.thread % wave_size, 1),
            [&] { b_.store(votes, s_.thread / wave_size, vote); });
    b_.barrier();
    return b_.math(Opcode::Less,
                   {number(0), s_.folded(number(0), b_.load(votes, b_.lanes(waves)), add_)});
  }

  // The hidden blocks follow the visible ones, wrapping round, but only if they matter.
  void take_visible_blocks() {
    auto [first_key, end] = a_.reach(b_, c_.elements, s_.batch, s_.queries.at(0, 1), t_.queries());
    Index first = Clamped(b_, first_key / t_.keys(), s_.blocks).index;
    Value last_visible =
        b_.math(Opcode::Max, {b_.value_of((end - 1) / t_.keys() - first), b_.value_of(0)});
    s_.begin(first);
    Value taken = b_.variable(b_.value_of(0));
    b_.repeat([&] {
      Index i = b_.index_of(b_.get(taken), 0, s_.blocks - 1);
      take_block((first + i) % s_.blocks);
      b_.set(taken, b_.value_of(i + 1));
      Value goes_on = b_.variable(b_.less(i, s_.blocks - 1));
      b_.when(b_.both(b_.get(goes_on), b_.math(Opcode::Equal, {b_.value_of(i), last_visible})),
              [&] { b_.set(goes_on, any_unsettled()); });
      return b_.get(goes_on);
    });
  }

  Context& c_;
  kernel::Builder& b_;
  const AttentionProblem& a_;
  KeySweep& s_;
  const AttentionTiling& t_;
  // If there is one, scores stand for logits until the end, and it is applied within the power.
  const std::optional<double> scale_ = a_.is_sparse ? std::nullopt : a_.plain_scale();
  std::map<int, Row> rows_;  // By query.
  const KeySweep::Combine add_ = [this](Value x, Value y) { return b_.math(Opcode::Add, {x, y}); };
  const KeySweep::Combine larger_ = [this](Value x, Value y) { return b_.larger(x, y); };
};

}  // namespace

void attention(Context& c) {
  AttentionProblem a(c.fusion);
  // Under a causal mask the last queries take longest, so they start first.
  KeySweep::launch(c, a, false, [&](KeySweep& sweep) {
    Tile tile(c, a, sweep);
    tile.attend();
    tile.finish();
  });
}

}  // namespace kermes::schedule::gpu
