#include "passes/attention/operands.h"

#include <algorithm>

#include "ir/attention.h"
#include "ir/rewrite.h"
#include "support/arithmetic.h"

namespace kermes::passes {

using namespace ir;
using enum ElementType;

namespace {

// Whether any is true in each square of Bool[batch, queries, keys]. A side of 1 stays so.
Term any_in_squares(Builder& b, Value x) {
  Dims beyond{0}, squares{x.dims()[0]};
  for (int64_t size : {x.dims()[1], x.dims()[2]}) {
    int64_t side = std::min(size, kAttentionBand);
    beyond.push_back(floor_mod(-size, side));
    squares.insert(squares.end(), {ceil_div(size, side), side});
  }
  x = b.pad(x, b.constant(Scalar{Bool}), {{0, 0, 0}, beyond, {0, 0, 0}});
  return {b, b.reduce(b.reshape(x, squares), Opcode::Or, {2, 4})};
}

// From [some of the batch, ...] to [all of it, ...].
Value for_all(const OperandWriter& w, Value x, const Dims& some) {
  Dims rest(x.dims().begin() + 1, x.dims().end()), mapping;
  for (int64_t axis : some) mapping.push_back(position(w.batch, axis));
  mapping = joined(mapping, sequence(std::ssize(w.batch), std::ssize(w.batch) + std::ssize(rest)));
  x = w.b.broadcast(w.b.reshape(x, joined(w.axes.sizes(some), rest)),
                    joined(w.axes.sizes(w.batch), rest), mapping);
  return w.b.reshape(x, joined({w.axes.extent(w.batch)}, rest));
}

}  // namespace

Element narrowest(LoopAxes axes, const Element& x) {
  Tracer tracer(axes);
  return tracer.bare(axes.source(x));
}

Value OperandWriter::arrange(const Element& x, const std::vector<Dims>& dims) const {
  return axes.arrange(b, {copy(x.value), x.offset}, dims);
}

Value OperandWriter::factor(const Element& x, const Dims& rows, const Dims& columns,
                            ElementType type) const {
  return b.convert(
      arrange(x.value.element() == type ? x : narrowest(axes, x), {batch, rows, columns}), type);
}

Values OperandWriter::inputs(const Formula& formula, const Dims& its_batch) const {
  Values values;
  for (const Formula::Input& x : formula.inputs) {
    Term value(b, copy(x.value));
    if (x.is_inverted) value = 1 / value.convert(F32);
    values.push_back(axes.arrange(b, {value, x.offset}, {its_batch, queries, keys}));
  }
  return values;
}

OperandWriter::Squares OperandWriter::visible_squares(const Mask& mask) const {
  Dims some = batch;
  std::erase_if(some, [&](int64_t axis) {
    return std::ranges::all_of(mask.is_visible.inputs, [&](const Element& x) {
      return axes.moving(x.offset, {axis}).empty();
    });
  });
  Dims dims{axes.extent(some), axes.extent(queries), axes.extent(keys)};
  Values arguments = joined({b.constant(Scalar{F32}, dims)}, inputs(mask.is_visible, some));
  return {any_in_squares(b, map_scalars(b, *mask.is_visible.region, arguments)[0]), some};
}

OperandWriter::Squares OperandWriter::with_unsettled(const Squares& squares, const Element& row_max,
                                                     double fill) const {
  Term maxima(
      b, arrange(row_max, {batch, axes.moving(row_max.offset, queries).empty() ? Dims{} : queries,
                           axes.moving(row_max.offset, keys).empty() ? Dims{} : keys}));
  Term visible(b, for_all(*this, squares.are_needed, squares.batch));
  Term unsettled = any_in_squares(b, ~(maxima.convert(F32) > fill + kVanishingLogit));
  return {visible | Term(b, b.broadcast(unsettled, visible.dims(), {0, 1, 2})), batch};
}

Values OperandWriter::bounds(const Squares& squares) const {
  Term start = Term(b, b.iota({I32, squares.are_needed.dims()}, 2)) * kAttentionBand;
  auto extreme = [&](Opcode opcode, Term bound, int64_t otherwise) {
    return for_all(*this,
                   b.reduce(squares.are_needed.select(bound, start.like(otherwise)), opcode, {2}),
                   squares.batch);
  };
  return {extreme(Opcode::Min, start, axes.extent(keys)),
          extreme(Opcode::Max, start + kAttentionBand, 0)};
}

}  // namespace kermes::passes
