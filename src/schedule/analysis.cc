#include "schedule/analysis.h"

#include <algorithm>

#include "support/error.h"

namespace kermes::schedule {

using ir::Op;
using ir::OpKind;

const Op& anchor_of(const plan::Fusion& fusion) {
  for (const auto& op : fusion.body->ops) {
    if (kind(op->opcode) == OpKind::Anchor || op->opcode == ir::Opcode::Resident) return *op;
  }
  internal_error("the fusion has no anchor");
}

std::vector<std::vector<const Op*>> row_passes(const plan::Fusion& fusion) {
  std::vector<std::vector<const Op*>> passes;
  std::vector<size_t> ready;  // For each op, how many passes must have run before it is known.
  for (const auto& op : fusion.body->ops) {
    size_t pass = 0;
    for (ir::Value operand : op->operands) pass = std::max(pass, ready[operand.op->id]);
    if (op->opcode == ir::Opcode::Reduce) {
      passes.resize(std::max(passes.size(), pass + 1));
      passes[pass++].push_back(op.get());
    }
    ready.push_back(pass);
  }
  return passes;
}

int64_t cost_of(const plan::Fusion& fusion) {
  constexpr int kMemoryAccess = 2, kFunction = 16;
  int64_t cost = kMemoryAccess * std::ssize(fusion.body->results);
  for (const auto& op : fusion.body->ops) {
    OpKind of = kind(op->opcode);
    if (op->opcode == ir::Opcode::Parameter) cost += kMemoryAccess;
    if (of != OpKind::Source && of != OpKind::View) cost += of == OpKind::Function ? kFunction : 1;
  }
  int64_t repeats = 1;  // It may be that all the rest is done for each term.
  for (const auto& op : fusion.body->ops) {
    if (op->opcode == ir::Opcode::ShortReduce &&
        op->operands[0].op->opcode != ir::Opcode::Parameter)
      repeats = std::max(repeats, op->operands[0].type().size() / op->type().size());
  }
  return cost * repeats;
}

ReductionShape::ReductionShape(const Op& reduce) : dims_(reduce.operands[0].dims()) {
  const Dims& reduced_dims = reduce.get<ir::ReducedDims>().dims;
  Dims kept_dims = ir::complement(reduced_dims, std::ssize(dims_));
  kept = ir::pick(dims_, kept_dims);
  reduced = ir::pick(dims_, reduced_dims);
  order_ = ir::inverse(ir::joined(kept_dims, reduced_dims));
}

Index ReductionShape::input_offset(const Index& kept_offset, const Index& reduced_offset) const {
  Indices indices =
      ir::joined(ir::delinearize(kept_offset, kept), ir::delinearize(reduced_offset, reduced));
  return ir::linearize(ir::pick(indices, order_), dims_);
}

Probe::Probe(const plan::Fusion& fusion, Dims dims, const Body& body) : dims_(std::move(dims)) {
  kernel::Builder b("probe", ir::ElementType::I64);
  Elements elements(b, fusion, declare_arguments(b, fusion));
  std::vector<Index> accesses;
  elements.trace = &accesses;
  for (const auto& op : fusion.body->ops) {
    if (kind(op->opcode) != OpKind::Anchor) continue;
    for (ir::Value result : op->results())
      elements.bind(result, b.constant(ir::Scalar{result.element()}));
  }
  Indices indices;
  for (int64_t size : dims_) {
    indices.push_back(b.index_of(b.get(b.variable(b.value_of(0))), 0, size - 1));
  }
  body(elements, indices);
  for (const Index& index : indices) {
    auto& strides = strides_.emplace_back();
    for (const Index& access : accesses) strides.push_back(access.stride(index));
  }
}

std::vector<Probe::Axis> Probe::axes(size_t first, size_t last) const {
  std::vector<Axis> axes;
  std::optional<size_t> previous;
  for (size_t dim = first; dim < last; ++dim) {
    if (dims_[dim] == 1) continue;
    Axis axis{dims_[dim]};
    auto continues = [&](const auto& outer, const auto& inner) {
      return outer && inner && *outer == *inner * dims_[dim];
    };
    if (previous && std::ranges::equal(strides_[*previous], strides_[dim], continues)) {
      axis.size *= axes.back().size;
      axes.pop_back();
    }
    for (const auto& stride : strides_[dim]) {
      // A step that is not the same everywhere comes from a reshape, and is mostly one element.
      int64_t step = std::abs(stride.value_or(1));
      axis.contiguous += step == 1;
      axis.irregular += !stride;
      axis.scattered += step > 1;
      axis.stride = std::max(axis.stride, stride ? step : 0);
    }
    axes.push_back(axis);
    previous = dim;
  }
  if (axes.empty()) axes.emplace_back();
  return axes;
}

Dims sizes_of(const std::vector<Probe::Axis>& axes) {
  Dims sizes;
  for (const Probe::Axis& axis : axes) sizes.push_back(axis.size);
  return sizes;
}

std::vector<Probe::Axis> nest_axes(const plan::Fusion& fusion, const Dims& dims,
                                   const Visit& visit) {
  Probe probe(fusion, dims, [&](Elements& elements, const Indices& indices) {
    visit(elements, ir::linearize(indices, dims));
  });
  return probe.axes();
}

std::vector<Probe::Axis> row_axes(const plan::Fusion& fusion) {
  const Op& first = anchor_of(fusion);
  Dims dims = ReductionShape(first).reduced;
  Probe probe(fusion, dims, [&](Elements& elements, const Indices& indices) {
    Index column = ir::linearize(indices, dims);
    for (const auto& pass : row_passes(fusion)) {
      for (const Op* reduce : pass) elements.inputs_at(*reduce, column);
    }
    elements.store_results(column, first.operands[0].type().size());
  });
  return probe.axes();
}

ReductionAxes reduction_axes(const plan::Fusion& fusion) {
  const Op& reduce = anchor_of(fusion);
  ReductionShape shape(reduce);
  size_t split = shape.kept.size();
  Dims dims = ir::joined(shape.kept, shape.reduced);
  Probe probe(fusion, dims, [&](Elements& elements, const Indices& at) {
    Index kept = ir::linearize({at.begin(), at.begin() + split}, shape.kept);
    Index term = ir::linearize({at.begin() + split, at.end()}, shape.reduced);
    elements.inputs_at(reduce, shape.input_offset(kept, term));
    elements.store_results(kept, reduce.type().size());
  });
  return {probe.axes(0, split), probe.axes(split, dims.size())};
}

}  // namespace kermes::schedule
