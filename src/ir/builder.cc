#include "ir/builder.h"

#include <cstring>

#include "ir/verifier.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace kermes::ir {
namespace {

// Shapes are inferred before the verifier has seen the op, so this must not trust `dims`.
// Whatever stands in for a missing entry, the verifier then rejects the op.
int64_t entry(const Dims& dims, int64_t i, int64_t missing = 1) {
  return i >= 0 && i < std::ssize(dims) ? dims[i] : missing;
}

}  // namespace

const Op& Builder::add(Op op) {
  if (!op.location) op.location = location;
  op.id = region_.ops.size();
  verify(op);
  const Op& added = *region_.ops.emplace_back(std::make_unique<const Op>(std::move(op)));
  if (added.opcode == Opcode::Parameter) region_.parameters.push_back(added.result());
  return added;
}

Value Builder::add(Opcode opcode, Values operands, Type type, Attribute attribute) {
  return add({opcode, std::move(operands), {std::move(type)}, std::move(attribute)}).result();
}

Value Builder::parameter(Type type) {
  return add(Opcode::Parameter, {}, std::move(type), Position{std::ssize(region_.parameters)});
}

Values Builder::parameters(const std::vector<Type>& types) {
  Values values;
  for (const Type& type : types) values.push_back(parameter(type));
  return values;
}

RegionPtr Builder::finish(Values results) {
  region_.results = std::move(results);
  return std::make_shared<const Region>(std::move(region_));
}

Value Builder::constant(Scalar value, Dims dims) {
  return add(Opcode::Constant, {}, {value.type, std::move(dims)}, value);
}

Value Builder::constant_like(Value like, double value) {
  return constant(Scalar::of(like.element(), value), like.dims());
}

Value Builder::literal(Type type, Bytes data) {
  size_t width = byte_size(type.element);
  bool uniform = !is_complex(type.element) && data->size() >= width &&
                 std::ssize(*data) == type.bytes() &&
                 std::memcmp(data->data(), data->data() + width, data->size() - width) == 0;
  if (!uniform) return add(Opcode::Literal, {}, std::move(type), std::move(data));
  Scalar value{type.element};
  std::memcpy(&value.bits, data->data(), width);
  return constant(value, std::move(type.dims));
}

Value Builder::iota(Type type, int64_t dim) {
  return add(Opcode::Iota, {}, std::move(type), Along{dim});
}

Value Builder::apply(Opcode opcode, Values operands) {
  Type type = operands.empty() ? Type{} : operands.back().type();
  if (kind(opcode) == OpKind::Comparison) type.element = ElementType::Bool;
  if (opcode == Opcode::Complex) type.element = complex_type(type.element);
  if (opcode == Opcode::Abs || opcode == Opcode::Real || opcode == Opcode::Imag) {
    type.element = real_type(type.element);
  }
  return add(opcode, std::move(operands), std::move(type));
}

Value Builder::convert(Value x, ElementType to) {
  return x.element() == to ? x : add(Opcode::Convert, {x}, {to, x.dims()});
}

Value Builder::bitcast(Value x, ElementType to) {
  return x.element() == to ? x : add(Opcode::Bitcast, {x}, {to, x.dims()});
}

Value Builder::broadcast(Value x, Dims dims, Dims mapping) {
  return add(Opcode::Broadcast, {x}, {x.element(), std::move(dims)},
             Broadcasting{std::move(mapping)});
}

Value Builder::transpose(Value x, Dims permutation) {
  Type type{x.element()};
  for (int64_t dim : permutation) type.dims.push_back(entry(x.dims(), dim));
  return add(Opcode::Transpose, {x}, std::move(type), Permutation{std::move(permutation)});
}

Value Builder::reshape(Value x, Dims dims) {
  return x.dims() == dims ? x : add(Opcode::Reshape, {x}, {x.element(), std::move(dims)});
}

Value Builder::slice(Value x, Dims starts, const Dims& limits, Dims strides) {
  if (strides.empty()) strides.assign(x.rank(), 1);
  Type type{x.element()};
  for (size_t i = 0; i < limits.size(); ++i) {
    int64_t stride = std::max<int64_t>(entry(strides, i), 1);
    type.dims.push_back(ceil_div(limits[i] - entry(starts, i), stride));
  }
  return add(Opcode::Slice, {x}, std::move(type), Slicing{std::move(starts), std::move(strides)});
}

Value Builder::reverse(Value x, Dims dims) {
  return add(Opcode::Reverse, {x}, x.type(), Reversal{std::move(dims)});
}

Value Builder::windows(Value x, const Dims& sizes, Windowing windowing) {
  Dims positions;
  for (int64_t i = 0; i < x.rank(); ++i) {
    positions.push_back(window_count(x.dims()[i], entry(sizes, i),
                                     std::max<int64_t>(entry(windowing.strides, i), 1),
                                     entry(windowing.dilations, i)));
  }
  return add(Opcode::Windows, {x}, {x.element(), joined(positions, sizes)}, std::move(windowing));
}

Value Builder::pad(Value x, Value fill, Padding padding) {
  Type type = x.type();
  for (int64_t i = 0; i < x.rank(); ++i) {
    type.dims[i] = padded_size(type.dims[i], entry(padding.low, i), entry(padding.high, i),
                               entry(padding.interior, i));
  }
  return add(Opcode::Pad, {x, fill}, std::move(type), std::move(padding));
}

Value Builder::concatenate(Values pieces, int64_t dim) {
  Type type = pieces.empty() ? Type{} : pieces[0].type();
  if (dim >= 0 && dim < type.rank()) {
    for (size_t i = 1; i < pieces.size(); ++i) type.dims[dim] += entry(pieces[i].dims(), dim);
  }
  return add(Opcode::Concatenate, std::move(pieces), std::move(type), Along{dim});
}

Value Builder::dynamic_slice(Value x, const Values& starts, Dims sizes) {
  return add(Opcode::DynamicSlice, joined({x}, starts), {x.element(), std::move(sizes)});
}

Value Builder::gather(Value x, Value indices, Indexing indexing, Dims dims) {
  return add(Opcode::Gather, {x, indices}, {x.element(), std::move(dims)}, std::move(indexing));
}

Value Builder::update(Value x, Value patch, const Values& starts) {
  return add(Opcode::Update, joined({x, patch}, starts), x.type());
}

Values Builder::scatter(const Values& inputs, Value indices, const Values& updates,
                        Indexing indexing, RegionPtr combiner) {
  Values operands = joined(joined(inputs, {indices}), updates);
  return add({Opcode::Scatter,
              operands,
              types_of(inputs),
              std::move(indexing),
              {std::move(combiner)}})
      .results();
}

Values Builder::blocked_scatter(Value input, Value indices, Value slots, Value updates,
                                Indexing indexing, int64_t partials) {
  Type rows{input.element(), joined({partials}, pick(updates.dims(), indexing.window_dims))};
  return add({Opcode::BlockedScatter,
              {input, indices, slots, updates},
              {input.type(), rows},
              std::move(indexing)})
      .results();
}

Values Builder::reduce(const Values& inputs, const Values& inits, Dims dims, RegionPtr combiner) {
  std::vector<Type> types = types_of(inputs);
  for (Type& type : types) type.dims = pick(type.dims, complement(dims, type.rank()));
  return add({Opcode::Reduce,
              joined(inputs, inits),
              types,
              ReducedDims{std::move(dims)},
              {std::move(combiner)}})
      .results();
}

Value Builder::reduce(Value x, Opcode opcode, Dims dims) {
  Scalar init = opcode == Opcode::Add ? Scalar{x.element()} : *identity_of(opcode, x.element());
  return reduce({x}, {constant(init)}, std::move(dims), binary_region(opcode, x.element()))[0];
}

Value Builder::dot(Value lhs, Value rhs, Contraction labels, Type type) {
  return add(Opcode::Dot, {lhs, rhs}, std::move(type), std::move(labels));
}

Value Builder::ragged_dot(Value lhs, Value rhs, Value depths, Contraction labels, Type type) {
  return add(Opcode::RaggedDot, {lhs, rhs, depths}, std::move(type), std::move(labels));
}

Values Builder::sort(const Values& operands, Sorting sorting, RegionPtr comparator) {
  std::vector<Type> types = types_of(operands);
  for (Type& type : types) {
    if (sorting.dim >= 0 && sorting.dim < type.rank()) type.dims[sorting.dim] = sorting.kept;
  }
  return add({Opcode::Sort, operands, types, sorting, {std::move(comparator)}}).results();
}

Values Builder::barrier(Values operands, Placement placement) {
  std::vector<Type> types = types_of(operands);
  return add({Opcode::Barrier, std::move(operands), std::move(types), placement}).results();
}

Values Builder::while_loop(Values operands, RegionPtr condition, RegionPtr body,
                           std::optional<int64_t> trip_count) {
  Op op{Opcode::While, std::move(operands), types_of(body->results), Trips{trip_count}};
  op.regions = {std::move(condition), std::move(body)};
  return add(std::move(op)).results();
}

Values Builder::case_of(Value index, const Values& operands, std::vector<RegionPtr> branches) {
  Op op{Opcode::Case, joined({index}, operands)};
  if (!branches.empty()) op.types = types_of(branches[0]->results);
  op.regions = std::move(branches);
  return add(std::move(op)).results();
}

Values Builder::resident(Values operands, RegionPtr body) {
  int64_t count = operands.empty() ? 1 : entry(operands[0].dims(), 0);
  Op op{Opcode::Resident, std::move(operands), types_of(body->results)};
  for (Type& type : op.types) type.dims.insert(type.dims.begin(), count);
  op.regions = {std::move(body)};
  return add(std::move(op)).results();
}

RegionPtr binary_region(Opcode opcode, ElementType type) {
  Builder b;
  return b.finish({b.apply(opcode, b.parameters({{type}, {type}}))});
}

}  // namespace kermes::ir
