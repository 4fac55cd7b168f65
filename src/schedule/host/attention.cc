// Flash attention: an online softmax between the two products of a KeySweep.

#include <cmath>
#include <numeric>

#include "schedule/attention_problem.h"
#include "schedule/host/key_sweep.h"
#include "schedule/host/schedules.h"
#include "schedule/maths.h"

namespace kermes::schedule::host {

using ir::Opcode;
using kernel::Value;

namespace {

constexpr ir::ElementType kF32 = ir::ElementType::F32;

class Attention {
 public:
  explicit Attention(Context& c)
      : b_(c.b),
        elements_(c.elements),
        a_(c.fusion),
        s_(c, a_),
        totals_(b_.shared("totals", kF32, s_.task_rows * s_.lanes)),
        counts_(b_.shared("counts", kF32, s_.task_rows * s_.lanes)),
        row_maxima_(b_.shared("row_maxima", kF32, s_.task_rows)) {}

  void emit() {
    s_.for_tasks([&] {
      for (const kernel::ArrayRef& array : {totals_, counts_})
        clear(b_, array, 0, b_.array(array).size, s_.lanes);
      for_each(b_, s_.rows, [&](const Index& m) {
        b_.store(row_maxima_, own(m), number(AttentionProblem::kLowestMax));
      });
      // Hidden blocks come last, when it is known whether they can be left out.
      Index first = 0;
      if (a_.is_sparse)
        first =
            a_.reach(b_, elements_, s_.batch, s_.rows.begin(), s_.rows.size).first / s_.block_keys;
      s_.take_blocks(
          first, [&](const Part& strip) { return a_.is_sparse ? needs_block(strip) : nullptr; },
          [&](const Index& m, const Index& row) { find_weights(m, row); });
      finish();
    });
  }

 private:
  Value number(double x, int lanes = 1) { return b_.constant(kF32, x, lanes); }
  Value add(Value x, Value y) { return b_.math(Opcode::Add, {x, y}); }
  // Passes over NaN in `x`.
  Value larger(Value row_max, Value x) {
    return b_.math(Opcode::Select, {b_.math(Opcode::Less, {row_max, x}), x, row_max});
  }

  Index own(const Index& m) const { return m - s_.rows.begin(); }
  // Each lane keeps a total of its own.
  Index lanes_at(const Index& m) { return own(m) * s_.lanes + b_.lanes(s_.lanes); }
  Value sum_of(const kernel::ArrayRef& array, const Index& m) {
    return b_.extract(
        s_.folded(b_.load(array, lanes_at(m)), std::bind_front(&Attention::add, this)), 0);
  }

  Value needs_block(const Part& strip) {
    Value is_seen = s_.sees_block(strip), is_needed = b_.variable(is_seen);
    b_.when(b_.math(Opcode::Not, {is_seen}), [&] {
      for_each(b_, strip, [&](const Index& m) {
        Value is_settled =
            a_.is_settled(b_, elements_, b_.load(row_maxima_, own(m)), sum_of(totals_, m));
        b_.set(is_needed,
               b_.math(Opcode::Or, {b_.get(is_needed), b_.math(Opcode::Not, {is_settled})}));
      });
    });
    return b_.get(is_needed);
  }

  // Turns a row of scores into logits, and then into weights.
  void find_weights(const Index& m, const Index& row) {
    Value old_max = b_.splat(b_.load(row_maxima_, own(m)), s_.lanes);
    Value row_maxima = b_.variable(old_max);
    for_vectors(b_, s_.block, s_.lanes, [&](const Index& n) {
      Value logit = a_.logit(elements_, s_.place(m, n), s_.score(0, row, n));
      s_.set_weight(0, row, n, logit);
      b_.set(row_maxima, larger(b_.get(row_maxima), s_.padded(logit, -INFINITY)));
    });
    Value row_max =
        b_.extract(s_.folded(b_.get(row_maxima), std::bind_front(&Attention::larger, this)), 0);
    auto power_of = [&](Value x) { return decay(b_, b_.math(Opcode::Sub, {x, row_max})); };
    Value scale = b_.math(
        Opcode::Select, {b_.math(Opcode::Less, {old_max, row_max}), power_of(old_max), number(1)});
    b_.store(row_maxima_, own(m), row_max);
    s_.scale_sums(m, scale);

    Value totals = b_.variable(number(0, s_.lanes)), counts = b_.variable(number(0, s_.lanes));
    for_vectors(b_, s_.block, s_.lanes, [&](const Index& n) {
      Value power = power_of(s_.score(0, row, n));
      auto [weight, count] = a_.weigh(b_, elements_, s_.place(m, n), power);
      s_.set_weight(0, row, n, weight);
      b_.set(totals, add(b_.get(totals), s_.padded(power, 0)));
      if (a_.counts_keys()) b_.set(counts, add(b_.get(counts), s_.padded(count, 0)));
    });
    b_.store(totals_, lanes_at(m),
             b_.mul_add(b_.load(totals_, lanes_at(m)), scale, b_.get(totals)));
    if (a_.counts_keys())
      b_.store(counts_, lanes_at(m), add(b_.load(counts_, lanes_at(m)), b_.get(counts)));
  }

  void finish() {
    int lanes =
        a_.result_run == a_.features ? s_.lanes : std::gcd<int64_t>(a_.result_run, s_.lanes);
    for_each(b_, s_.rows, [&](const Index& m) {
      Value total = sum_of(totals_, m), normaliser = a_.normaliser(b_, total, sum_of(counts_, m));
      a_.finish_row(b_, elements_, s_.place(m), b_.load(row_maxima_, own(m)), total);
      for_vectors(b_, Part::whole(a_.features), lanes, [&](const Index& f) {
        a_.finish(b_, elements_, ir::joined(s_.place(m), {f}),
                  b_.math(Opcode::Mul, {s_.sum(0, m, f), normaliser}));
      });
    });
  }

  kernel::Builder& b_;
  Elements& elements_;
  AttentionProblem a_;
  KeySweep s_;
  kernel::ArrayRef totals_, counts_, row_maxima_;
};

}  // namespace

void attention(Context& c) { Attention(c).emit(); }

}  // namespace kermes::schedule::host
