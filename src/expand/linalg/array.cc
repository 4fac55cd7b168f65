#include "expand/linalg/array.h"

#include <algorithm>

#include "expand/linalg/control.h"

namespace kermes::expand::linalg {

using ir::Dims;
using ir::ElementType;
using ir::Opcode;
using ir::Value;
using ir::Values;

namespace {

Dims common_dims(Dims x, Dims y) {
  if (x.size() < y.size()) std::swap(x, y);
  y.insert(y.begin(), x.size() - y.size(), 1);
  std::ranges::transform(x, y, x.begin(), [](int64_t a, int64_t b) { return a == 1 ? b : a; });
  return x;
}

ElementType common_type(Array x, Array y) {
  return ir::is_complex(x.element()) ? x.element() : y.element();
}

Array complex(Array re, Array im) { return re.apply(Opcode::Complex, im); }

}  // namespace

Scope& Array::scope() const { return home_->innermost(); }
ir::Builder& Array::builder() const { return scope().builder(); }
ir::Term Array::term() const { return {builder(), scope().capture(*home_, value_)}; }

Array Array::like(double value) const {
  return wrap(builder().constant(ir::Scalar::of(element(), value)));
}

Array Array::index(int64_t value) const {
  return wrap(builder().constant(ir::Scalar::of_integer(kIndex, value)));
}

Array Array::positions(Axis axis) const {
  Dims shape = axis == kRows ? Dims{height(), 1} : Dims{1, width()};
  return wrap(builder().iota({kIndex, shape}, 2 + axis));
}

Array Array::zeros(int64_t height, int64_t width, std::optional<ElementType> type) const {
  Dims batch(dims().begin(), dims().end() - 2);
  return wrap(builder().constant({type.value_or(element())}, ir::joined(batch, {height, width})));
}

Array Array::broadcast(const Dims& to) const {
  if (to == dims()) return *this;
  int64_t rank = std::ssize(to);
  return wrap(builder().broadcast(term(), to, ir::sequence(rank - value_.rank(), rank)));
}

Array Array::reshape(const Dims& to) const { return wrap(builder().reshape(term(), to)); }
Array Array::permuted(const Dims& order) const { return wrap(builder().transpose(term(), order)); }
Array Array::reversed(Axis axis) const { return wrap(builder().reverse(term(), {dim(axis)})); }

Array Array::transposed() const {
  return permuted(ir::joined(ir::sequence(0, dim(kRows)), {dim(kColumns), dim(kRows)}));
}

Array Array::padded(int64_t to_height, int64_t to_width) const {
  Dims none(dims().size()), high = none;
  high[dim(kRows)] = to_height - height();
  high[dim(kColumns)] = to_width - width();
  Value x = term();
  return wrap(builder().pad(x, like(0).term(), {none, high, none}));
}

Array Array::slice(Axis axis, int64_t begin, int64_t end) const {
  Dims starts(dims().size()), limits = dims();
  starts[dim(axis)] = begin;
  limits[dim(axis)] = end;
  return wrap(builder().slice(term(), starts, limits));
}

Array Array::window(Axis axis, Array first, int64_t count) const {
  Values starts(dims().size(), index(0).term());
  starts[dim(axis)] = first.reshape({}).term();
  Dims sizes = dims();
  sizes[dim(axis)] = count;
  return wrap(builder().dynamic_slice(term(), starts, sizes));
}

Array Array::take(Axis axis, Array indices) const {
  Dims given = common_dims(indices.dims(), Dims(dims().size(), 1)), result = dims(), batch;
  result[dim(axis)] = indices.size(axis);
  ir::Indexing indexing{.start_dims = {dim(axis)}};
  for (int64_t d = 0; d < value_.rank(); ++d) {
    if (d != dim(axis)) {
      if (given[d] == 1) {
        indexing.window_dims.push_back(d);
        continue;
      }
      indexing.index_batch_dims.push_back(std::ssize(batch));
      indexing.operand_batch_dims.push_back(d);
    }
    batch.push_back(given[d]);
  }
  indexing.window_operand_dims = indexing.window_dims;
  Value starts = indices.reshape(ir::joined(batch, {1})).term();
  return wrap(builder().gather(term(), starts, indexing, result));
}

Array Array::with(Array patch, Array row, Array column) const {
  Values starts(dims().size(), index(0).term());
  starts[dim(kRows)] = row.reshape({}).term();
  starts[dim(kColumns)] = column.reshape({}).term();
  Value target = term();
  return wrap(builder().update(target, patch.term(), starts));
}

Array Array::apply(Opcode opcode) const { return wrap(term().apply(opcode)); }

Array Array::apply(Opcode opcode, Array other) const {
  bool scales = opcode == Opcode::Mul || opcode == Opcode::Div;
  if (scales && ir::is_complex(element()) && !ir::is_complex(other.element())) {
    Array re = real(*this).apply(opcode, other);
    return complex(re, imag(*this).apply(opcode, other));
  }
  ElementType type = common_type(*this, other);
  if (opcode == Opcode::Mul && type != element()) return other * *this;
  Dims shape = common_dims(dims(), other.dims());
  ir::Term x = convert(type).broadcast(shape).term();
  return wrap(x.apply(opcode, other.convert(type).broadcast(shape).term()));
}

Array Array::convert(ElementType to) const { return wrap(term().convert(to)); }
Array Array::bitcast(ElementType to) const { return wrap(term().bitcast(to)); }

Array Array::reduce(Opcode opcode, std::initializer_list<Axis> axes) const {
  Dims reduced, kept = dims();
  for (Axis axis : axes) kept[reduced.emplace_back(dim(axis))] = 1;
  return wrap(builder().reduce(term(), opcode, reduced)).reshape(kept);
}

Array real(Array x) { return ir::is_complex(x.element()) ? x.apply(Opcode::Real) : x; }
Array imag(Array x) { return ir::is_complex(x.element()) ? x.apply(Opcode::Imag) : x.like(0); }
Array conj(Array x) { return ir::is_complex(x.element()) ? complex(real(x), -imag(x)) : x; }

Array select(Array condition, Array if_true, Array if_false) {
  Dims shape = common_dims(condition.dims(), common_dims(if_true.dims(), if_false.dims()));
  Values operands{condition.broadcast(shape).term()};
  for (Array x : {if_true, if_false}) {
    operands.push_back(x.convert(common_type(if_true, if_false)).broadcast(shape).term());
  }
  Scope& scope = condition.scope();
  return {scope, scope.builder().apply(Opcode::Select, operands)};
}

Array select(Array condition, Array if_true, double if_false) {
  return select(condition, if_true, if_true.like(if_false));
}

Array concatenate(std::initializer_list<Array> pieces, Axis axis) {
  Values values;
  for (Array piece : pieces) values.push_back(piece.term());
  Scope& scope = pieces.begin()->scope();
  return {scope, scope.builder().concatenate(values, values[0].rank() + axis)};
}

Array matmul(Array x, Array y) {
  Value lhs = x.term(), rhs = y.term();
  ir::Type type{x.element(), {x.dims()[0], x.height(), y.width()}};
  return {x.scope(), x.scope().builder().dot(lhs, rhs, {{0, 1, 3}, {0, 3, 2}}, type)};
}

}  // namespace kermes::expand::linalg
