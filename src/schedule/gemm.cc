#include "schedule/gemm.h"

#include <algorithm>

#include "schedule/analysis.h"
#include "schedule/blocked_sum.h"

namespace kermes::schedule {
namespace {

// Probes an operand with one loop for each label of `order`; its other labels stay at 0.
Probe probe_operand(const plan::Fusion& fusion, ir::Value operand, const Dims& labels,
                    const Dims& order, const Dims& sizes) {
  return Probe(fusion, ir::pick(sizes, order), [&](Elements& elements, const Indices& loops) {
    Indices indices;
    for (int64_t label : labels) {
      indices.push_back(ir::contains(order, label) ? loops[ir::position(order, label)] : 0);
    }
    elements.at(operand, indices);
  });
}

Gemm::Walk walk_of(const Probe::Axis& axis) {
  return {axis.size, axis.scattered > 0 ? axis.stride : std::min(axis.contiguous, 1)};
}

Runs runs_of(const Gemm::Walks& walks) {
  auto run = [](Gemm::Walk walk) { return walk.step == 1 ? walk.run : 1; };
  return {run(walks.outer), run(walks.depth)};
}

}  // namespace

Gemm::Gemm(const plan::Fusion& fusion)
    : accumulator(accumulator_type(anchor_of(fusion))),
      results_(fusion.body->results),
      dot_(anchor_of(fusion)),
      labels_(dot_) {
  const auto& [lhs, rhs, precision] = dot_.get<ir::Contraction>();
  left_ = {dot_.operands[0], lhs, labels_.lhs_only};
  right_ = {dot_.operands[1], rhs, labels_.rhs_only};
  int64_t last = dot_.type().rank() - 1;
  while (last > 0 && labels_.sizes[last] == 1) --last;
  if (ir::contains(left_.own, last)) std::swap(left_, right_);
  for (; last >= 0 && (ir::contains(right_.own, last) || labels_.sizes[last] == 1); --last) {
    result_run *= labels_.sizes[last];
  }

  for (ir::Value x : results_) result_bytes = std::max(result_bytes, byte_size(x.element()));

  batches = labels_.extent(labels_.batch);
  rows = labels_.extent(left_.own);
  columns = labels_.extent(right_.own);
  depth = labels_.extent(labels_.summed);
  order_depth(fusion, rows >= columns ? left_ : right_);
  left_walks = find_walks(fusion, left_);
  right_walks = find_walks(fusion, right_);
  // A probe does not see that gathered rows are far apart.
  for (Walks* walks : {&left_walks, &right_walks}) {
    if (is_ragged() && walks->outer.step == 1 && walks->outer.run > 1) walks->depth = {};
  }
  left_runs = runs_of(left_walks);
  right_runs = runs_of(right_walks);
}

bool Gemm::is_too_long(int64_t series) const {
  return accumulator == ir::ElementType::F32 && needs_blocks(dot_.type().element, series);
}

Index Gemm::last_block(kernel::Builder& b, Elements& elements, const Index& batch,
                       int64_t size) const {
  if (!is_ragged()) return (depth - 1) / size;
  using enum ir::Opcode;
  auto number = [&](int64_t x) {
    return b.constant(ir::Scalar::of_integer(ir::ElementType::I32, x));
  };
  kernel::Value own =
      b.math(Min, {b.math(Max, {elements.at(dot_.operands[2], batch), number(1)}), number(depth)});
  return (b.index_of(own, 1, depth) - 1) / size;
}

void Gemm::order_depth(const plan::Fusion& fusion, const Side& side) {
  Dims summed = labels_.summed;
  Probe probe = probe_operand(fusion, side.value, side.labels, summed, labels_.sizes);
  std::ranges::stable_sort(labels_.summed, std::greater{}, [&](int64_t label) {
    size_t dim = ir::position(summed, label);
    return probe.axes(dim, dim + 1)[0].stride;
  });
}

Gemm::Walks Gemm::find_walks(const plan::Fusion& fusion, const Side& side) const {
  Dims order = ir::joined(side.own, labels_.summed);
  Probe probe = probe_operand(fusion, side.value, side.labels, order, labels_.sizes);
  return {walk_of(probe.axes(0, side.own.size()).back()),
          walk_of(probe.axes(side.own.size(), order.size()).back())};
}

Indices Gemm::by_label(const Index& batch, const Index& m, const Index& n, const Index& k) const {
  Indices indices(labels_.sizes.size());
  auto spread = [&](const Index& offset, const Dims& labels) {
    Indices parts = ir::delinearize(offset, ir::pick(labels_.sizes, labels));
    for (size_t i = 0; i < labels.size(); ++i) indices[labels[i]] = parts[i];
  };
  spread(batch, labels_.batch);
  spread(m, left_.own);
  spread(n, right_.own);
  spread(k, labels_.summed);
  return indices;
}

Indices Gemm::left_indices(const Index& batch, const Index& m, const Index& k) const {
  return ir::pick(by_label(batch, m, 0, k), left_.labels);
}

Indices Gemm::right_indices(const Index& batch, const Index& k, const Index& n) const {
  return ir::pick(by_label(batch, 0, n, k), right_.labels);
}

kernel::Value Gemm::left(Elements& elements, const Index& batch, const Index& m,
                         const Index& k) const {
  return elements.at(left_.value, left_indices(batch, m, k));
}

kernel::Value Gemm::right(Elements& elements, const Index& batch, const Index& k,
                          const Index& n) const {
  return elements.at(right_.value, right_indices(batch, k, n));
}

void Gemm::finish(kernel::Builder& b, Elements& elements, const Index& batch, const Index& m,
                  const Index& n, kernel::Value sum, kernel::Value is_wanted) const {
  const ir::Type& type = dot_.type();
  Indices indices = by_label(batch, m, n, 0);
  indices.resize(type.rank());
  elements.bind(dot_.result(), b.convert(sum, type.element));
  Index offset = ir::linearize(indices, type.dims);
  // Outside the branch, so that what rows have in common, such as a bias, is loaded once.
  if (is_wanted) elements.at(results_, offset);
  b.when(is_wanted, [&] { elements.store_results(offset, type.size()); });
}

}  // namespace kermes::schedule
