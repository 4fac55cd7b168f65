// The gradient of flash attention. Its statistics are known, so each weight stands by itself.

#include "schedule/attention_gradient_problem.h"
#include "schedule/host/key_sweep.h"
#include "schedule/host/schedules.h"
#include "schedule/maths.h"

namespace kermes::schedule::host {

using kernel::Value;
using kernel::Values;

void attention_gradient(Context& c) {
  constexpr ir::ElementType kF32 = ir::ElementType::F32;
  kernel::Builder& b = c.b;
  AttentionGradientProblem a(c.fusion);
  KeySweep s(c, a);
  // With no values, each lane combines weights of its own.
  kernel::ArrayRef totals = b.shared("totals", kF32, s.task_rows * s.lanes);
  auto lanes_at = [&](const Index& m) { return (m - s.rows.begin()) * s.lanes + b.lanes(s.lanes); };
  auto identity = [&] { return b.constant(kF32, a.identity(), s.lanes); };
  auto combine = [&](Value x, Value y) { return b.math(a.combiner(), {x, y}); };

  auto weigh = [&](const Index& m, const Index& row) {
    Value of_block = b.variable(identity());
    for_vectors(b, s.block, s.lanes, [&](const Index& n) {
      Values own;
      for (int product = 0; product < a.products; ++product)
        own.push_back(s.score(product, row, n));
      own = a.weigh(c.elements, s.place(m, n), own, [&](Value x) { return decay(b, x); });
      for (Value& x : own) x = b.splat(x, b.lanes_of(n));
      for (int value = 0; value < a.values; ++value) s.set_weight(value, row, n, own[value]);
      if (a.values == 0) b.set(of_block, combine(b.get(of_block), s.padded(own[0], a.identity())));
    });
    if (a.values == 0)
      b.store(totals, lanes_at(m), combine(b.load(totals, lanes_at(m)), b.get(of_block)));
  };

  s.for_tasks([&] {
    if (a.values == 0)
      for_each(b, s.rows, [&](const Index& m) { b.store(totals, lanes_at(m), identity()); });
    s.take_blocks(0, [&](const Part& strip) { return s.sees_block(strip); }, weigh);
    for_each(b, s.rows, [&](const Index& m) {
      if (a.values == 0) {
        a.store(b, c.elements, 0, s.place(m),
                b.extract(s.folded(b.load(totals, lanes_at(m)), combine), 0));
      }
      for (int value = 0; value < a.values; ++value) {
        for_vectors(b, Part::whole(a.features), s.lanes, [&](const Index& f) {
          a.store(b, c.elements, value, ir::joined(s.place(m), {f}), s.sum(value, m, f));
        });
      }
    });
  });
}

}  // namespace kermes::schedule::host
