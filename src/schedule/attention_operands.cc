#include "schedule/attention_operands.h"

#include <algorithm>

#include "ir/attention.h"
#include "schedule/analysis.h"
#include "support/arithmetic.h"

namespace kermes::schedule {

using ir::Opcode;
using kernel::Builder;
using kernel::Value;
using enum ir::ElementType;

namespace {

Probe::Axis axis_of(const plan::Fusion& fusion, ir::Value x, size_t dim) {
  Probe probe(fusion, x.dims(), [&](Elements& elements, const Indices& at) { elements.at(x, at); });
  return probe.axes(dim, dim + 1)[0];
}

int64_t run_of(const plan::Fusion& fusion, ir::Value x, size_t dim) {
  Probe::Axis axis = axis_of(fusion, x, dim);
  return axis.scattered == 0 && axis.contiguous > 0 ? axis.size : 1;
}

bool is_loaded_for_each_key(const plan::Fusion& fusion, ir::Value x) {
  Probe::Axis axis = axis_of(fusion, x, 2);
  while (kind(x.op->opcode) == ir::OpKind::View) x = x.operand(0);
  return !x.is(Opcode::Iota) && axis.scattered + axis.contiguous > 0;
}

}  // namespace

AttentionOperands::AttentionOperands(const plan::Fusion& fusion, ir::Values its_queries,
                                     ir::Values its_keys, ir::Values its_values,
                                     const ir::Values& inputs, ir::Values bounds)
    : query(std::move(its_queries)),
      key(std::move(its_keys)),
      value(std::move(its_values)),
      bounds_(std::move(bounds)) {
  element = query[0].element();
  batches = query[0].dims()[0];
  queries = query[0].dims()[1];
  keys = key[0].dims()[1];
  products = static_cast<int>(key.size());
  values = static_cast<int>(value.size());
  for (int i = 0; i < products; ++i) {
    depth = std::max(depth, depth_of(i));
    query_runs.push_back({run_of(fusion, query[i], 1), run_of(fusion, query[i], 2)});
    key_runs.push_back({run_of(fusion, key[i], 1), run_of(fusion, key[i], 2)});
  }
  features = value.empty() ? depth : value[0].dims()[2];
  // Their product sums over the keys.
  for (ir::Value x : value) value_runs.push_back({run_of(fusion, x, 2), run_of(fusion, x, 1)});
  for (ir::Value x : inputs) {
    if (!is_loaded_for_each_key(fusion, x)) continue;
    ++loaded_inputs;
    Probe::Axis along_queries = axis_of(fusion, x, 1);
    if (x.element() == F32 && along_queries.scattered + along_queries.contiguous == 0)
      key_inputs.push_back(x);
  }
  is_sparse = !bounds_.empty();
}

AttentionOperands::Reach AttentionOperands::reach(Builder& b, Elements& elements,
                                                  const Index& batch, const Index& first_query,
                                                  int64_t count) const {
  Value first = b.constant(I32, static_cast<double>(keys)), end = b.constant(I32, 0);
  for (int64_t step = 0; step <= ceil_div(count - 1, ir::kAttentionBand); ++step) {
    Index row = first_query + std::min(step * ir::kAttentionBand, count - 1);
    Value within = b.math(Opcode::Min, {b.value_of(row), b.value_of(queries - 1)});
    Indices band{batch, b.index_of(within, 0, queries - 1) / ir::kAttentionBand};
    first = b.math(Opcode::Min, {first, elements.at(bounds_[0], band)});
    end = b.math(Opcode::Max, {end, elements.at(bounds_[1], band)});
  }
  return {b.index_of(first, 0, keys), b.index_of(end, 0, round_up(keys, ir::kAttentionBand))};
}

}  // namespace kermes::schedule
