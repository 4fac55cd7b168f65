#include "schedule/gpu/key_sweep.h"

#include <numbers>
#include <numeric>

#include "support/arithmetic.h"

namespace kermes::schedule::gpu {

using ir::Opcode;
using kernel::Value;
using kernel::Values;

void KeySweep::launch(Context& c, const AttentionOperands& a, bool ascends,
                      const std::function<void(KeySweep&)>& body) {
  AttentionTiling t = choose_tiling(a, c.gpu);
  int64_t tiles = ceil_div(a.queries, t.queries()), groups = a.batches * tiles;
  for_groups(c, groups, t.scores.threads(), [&](const Index& group, const Index& thread) {
    Index number = by_chiplet(c.b, c.gpu, group, groups);
    KeySweep sweep(c, a, t, number / tiles, ascends ? number % tiles : tiles - 1 - number % tiles,
                   thread);
    body(sweep);
  });
}

KeySweep::KeySweep(Context& c, const AttentionOperands& a, const AttentionTiling& t,
                   Index its_batch, const Index& tile, Index its_thread)
    : tiling(t),
      batch(std::move(its_batch)),
      thread(std::move(its_thread)),
      blocks(ceil_div(a.keys, t.keys())),
      queries(c.b, tile, t.queries(), a.queries),
      inputs(c, a, t, batch, thread),
      c_(c),
      b_(c.b),
      a_(a),
      features_(b_, 0, t.sums.rows.size, a.features) {
  for (int i = 0; i < a.products; ++i) {
    int64_t depth = a.depth_of(i);
    Panel::Operand keys =
        fused_operand(c, a.key[i], {a.key_runs[i], a.keys, depth},
                      [this](const Index& n, const Index& k) { return Indices{batch, n, k}; });
    products_.push_back({{b_, 0, t.scores.depth, depth},
                         ceil_div(depth, t.scores.step_depth()),
                         {b_, c.gpu, t.scores, Panel::Role::Left, keys, thread}});
  }
  for (int i = 0; i < a.values; ++i) {
    Panel::Operand values =
        fused_operand(c, a.value[i], {a.value_runs[i], a.features, a.keys},
                      [this](const Index& f, const Index& n) { return Indices{batch, n, f}; });
    values_.emplace_back(b_, c.gpu, t.sums, Panel::Role::Left, values, thread);
    weights_.emplace_back(b_, t, thread);
    sums.emplace_back(b_, t, t.sums, a.features);
  }
  for (int i = 0; i < a.products; ++i) t.holds_queries ? hold_queries(i) : share_queries(i);
}

void KeySweep::hold_queries(size_t index) {
  Product& product = products_[index];
  const Tiling& t = tiling.scores;
  ir::ElementType type = tiling.instruction.operand;
  auto lanes =
      static_cast<int>(std::gcd(a_.query_runs[index].depth, kVectorBytes / byte_size(type)));
  for (int step = 0; step < product.steps; ++step) {
    product.held_queries.push_back(right_operand(b_, t, [&](int query) {
      Index m = queries.at(origin(t, thread).column + query, 1);
      Values parts;
      for (int i = 0; i < t.lane_step(); i += lanes) {
        Index k = run_start(t, thread) + step * t.step_depth() + i;
        Value x = b_.convert(
            c_.elements.at(a_.query[index], {batch, m, product.depth.at(k, lanes)}), type);
        if (Value is_owned = product.depth.owns(k, lanes))
          x = b_.math(Opcode::Select, {is_owned, x, b_.constant(type, 0)});
        parts.push_back(b_.splat(x, lanes));
      }
      return b_.join(parts);
    }));
  }
}

void KeySweep::share_queries(size_t index) {
  Product& product = products_[index];
  Panel::Operand operand =
      fused_operand(c_, a_.query[index], {a_.query_runs[index], a_.queries, a_.depth_of(index)},
                    [this](const Index& m, const Index& k) { return Indices{batch, m, k}; });
  product.shared_queries.emplace(b_, c_.gpu, tiling.scores, Panel::Role::Right, operand, thread)
      .store_to_shared({queries, product.depth, 0});
}

// Without matrix cores a step is hundreds of instructions, and is written once.
void KeySweep::for_steps(int64_t steps, const Body& body) {
  if (!tiling.instruction.uses_matrix_core()) return b_.loop(steps, body);
  for (int step = 0; step < steps; ++step) body(step);
}

void KeySweep::begin(const Index& block) {
  for (Product& product : products_) product.keys.store_to_shared({span(block), product.depth, 0});
  inputs.store_to_shared(span(block));
}

void KeySweep::take_block(const Index& block, const Weigh& weigh) {
  Panel::Block values{features_, span(block), 0};
  b_.barrier();
  for (Panel& panel : values_) panel.fetch(values);
  b_.fence();
  std::vector<Columns> scores;
  int64_t lanes = kVectorBytes / byte_size(tiling.instruction.operand);
  for (Product& product : products_) {
    QuerySums own(b_, tiling, tiling.scores, tiling.keys());
    for_steps(product.steps, [&](const Index& step) {
      Fragments right = product.shared_queries ? product.shared_queries->read(step, 0)
                                               : product.held_queries[step.offset()];
      own.add_product(product.keys.read(step, 0), right);
    });
    scores.push_back(own.columns(a_.keys < tiling.keys() ? std::gcd(a_.keys, lanes) : lanes));
  }
  for (size_t i = 0; Columns& weights : weigh(std::move(scores), span(block)))
    weights_[i++].write(std::move(weights));
  b_.fence();
  for (Panel& panel : values_) panel.store_to_shared(values);

  Span next = span((block + 1) % blocks);
  b_.barrier();
  for (Product& product : products_) {
    if (blocks > 1) product.keys.fetch({next, product.depth, 0});
  }
  if (blocks > 1) inputs.fetch(next);
  b_.fence();
  for (int i = 0; i < a_.values; ++i) {
    std::optional<QuerySums> of_block;
    if (tiling.sums.is_blocked) of_block.emplace(b_, tiling, tiling.sums, a_.features);
    for_steps(tiling.sums.steps(), [&](const Index& step) {
      Fragments weights = weights_[i].read(step);
      (of_block ? *of_block : sums[i]).add_product(values_[i].read(step, 0), weights);
    });
    if (of_block) sums[i].add(*of_block);
  }
  b_.fence();
  for (Product& product : products_) {
    if (blocks > 1) product.keys.store_to_shared({next, product.depth, 0});
  }
  if (blocks > 1) inputs.store_to_shared(next);
}

Value KeySweep::folded(Value start, Value vector, const Combine& combine) const {
  for (int lane = 0; lane < vector->type.lanes; ++lane)
    start = combine(start, b_.extract(vector, lane));
  return start;
}

Value KeySweep::over_keys(Value x, const Combine& combine) const {
  for (int bit = 0; kernel::Step step : tiling.scores.instruction.sums.lane_bits) {
    if (step.row > 0) x = combine(x, b_.exchange_lanes(x, 1 << bit));
    ++bit;
  }
  return x;
}

Value KeySweep::leads(int query) const {
  auto [first_key, first_query] = origin(tiling.scores, thread);
  return b_.both(b_.less(first_key, 1), queries.owns(first_query + query, 1));
}

void KeySweep::drain(int value, int64_t lanes, const Visit& visit) const {
  auto [first_feature, first_query] = origin(tiling.sums, thread);
  for (const auto& [query, runs] : sums[value].columns(lanes)) {
    Index m = first_query + query;
    for (const auto& [feature, x] : runs) {
      Index f = first_feature + feature;
      b_.when(b_.both(queries.owns(m, 1), features_.owns(f, 1)),
              [&] { visit(query, {batch, queries.at(m, 1), features_.at(f, x->type.lanes)}, x); });
    }
  }
}

Value quick_round(kernel::Builder& b, Value x, ir::ElementType type) {
  using enum ir::ElementType;
  if (type != BF16) return b.convert(x, type);
  // Adds half of the last place, and cuts. In floats, since integers could carry out of a NaN.
  Value power =
      b.bitcast(b.math(Opcode::And, {b.bitcast(x, U32), b.constant(U32, 0xff800000)}), F32);
  Value bits = b.bitcast(b.mul_add(power, b.constant(F32, 0x1p-8), x), U32);
  return b.bitcast(b.convert(b.math(Opcode::ShiftRight, {bits, b.constant(U32, 16)}), U16), type);
}

Value quick_exp(kernel::Builder& b, Value x, double scale) {
  Value factor = b.constant(ir::ElementType::F32, scale * std::numbers::log2e);
  return b.exp2(b.math(Opcode::Mul, {x, factor}));
}

}  // namespace kermes::schedule::gpu
