// Tensors that broadcast as NumPy's do, so that a matrix algorithm reads as it does on paper.
// Axes count from the end, and no operation drops one: a row is a 1 x n matrix. Real and complex
// arrays mix. An array may be used within the loops of control.h, which capture it.
#pragma once

#include "ir/term.h"

namespace kermes::expand::linalg {

class Scope;

enum Axis : int64_t { kRows = -2, kColumns = -1 };

inline constexpr ir::ElementType kIndex = ir::ElementType::I32;

class Array {
 public:
  Array() = default;
  Array(Scope& home, ir::Value value) : home_(&home), value_(value) {}

  Scope& scope() const;   // The innermost that is open, where new ops go.
  ir::Term term() const;  // This array, as that scope knows it.

  ir::ElementType element() const { return value_.element(); }
  const ir::Dims& dims() const { return value_.dims(); }
  int64_t size(Axis axis) const { return dims().end()[axis]; }
  int64_t height() const { return size(kRows); }
  int64_t width() const { return size(kColumns); }

  // New arrays, which take from this one no more than their element type or their shape.
  Array like(double value) const;  // A scalar.
  Array index(int64_t value) const;
  Array positions(Axis axis) const;  // A column of row numbers, or a row of column numbers.
  Array zeros(int64_t height, int64_t width, std::optional<ir::ElementType> type = {}) const;

  Array broadcast(const ir::Dims& dims) const;
  Array reshape(const ir::Dims& dims) const;
  Array permuted(const ir::Dims& order) const;
  Array transposed() const;
  Array reversed(Axis axis) const;
  Array padded(int64_t height, int64_t width) const;  // With zeros, below and to the right.

  Array slice(Axis axis, int64_t begin, int64_t end) const;
  Array rows(Array first, int64_t count = 1) const { return window(kRows, first, count); }
  Array columns(Array first, int64_t count = 1) const { return window(kColumns, first, count); }
  Array take(Axis axis, Array indices) const;  // As NumPy's take_along_axis.

  Array with(Array patch, Array row, Array column) const;
  Array with_rows(Array first, Array patch) const { return with(patch, first, index(0)); }
  Array with_columns(Array first, Array patch) const { return with(patch, index(0), first); }

  Array apply(ir::Opcode opcode) const;
  Array apply(ir::Opcode opcode, Array other) const;
  Array convert(ir::ElementType to) const;
  Array bitcast(ir::ElementType to) const;
  Array reduce(ir::Opcode opcode, std::initializer_list<Axis> axes = {kRows, kColumns}) const;

  Array operator-() const { return apply(ir::Opcode::Neg); }
  Array operator~() const { return apply(ir::Opcode::Not); }

 private:
  int64_t dim(Axis axis) const { return value_.rank() + axis; }
  ir::Builder& builder() const;
  Array wrap(ir::Value value) const { return {scope(), value}; }
  Array window(Axis axis, Array first, int64_t count) const;

  Scope* home_ = nullptr;
  ir::Value value_;
};

#define KERMES_BINARY(name, result)                                     \
  inline Array name(Array x, Array y) { return result; }                \
  inline Array name(Array x, double y) { return (name)(x, x.like(y)); } \
  inline Array name(double x, Array y) { return (name)(y.like(x), y); }
KERMES_BINARY(operator+, x.apply(ir::Opcode::Add, y))
KERMES_BINARY(operator-, x.apply(ir::Opcode::Sub, y))
KERMES_BINARY(operator*, x.apply(ir::Opcode::Mul, y))
KERMES_BINARY(operator/, x.apply(ir::Opcode::Div, y))
KERMES_BINARY(operator&, x.apply(ir::Opcode::And, y))
KERMES_BINARY(operator|, x.apply(ir::Opcode::Or, y))
KERMES_BINARY(operator==, x.apply(ir::Opcode::Equal, y))
KERMES_BINARY(operator!=, x.apply(ir::Opcode::NotEqual, y))
KERMES_BINARY(operator<, x.apply(ir::Opcode::Less, y))
KERMES_BINARY(operator<=, x.apply(ir::Opcode::LessEqual, y))
KERMES_BINARY(operator>, y.apply(ir::Opcode::Less, x))
KERMES_BINARY(operator>=, y.apply(ir::Opcode::LessEqual, x))
KERMES_BINARY(min, x.apply(ir::Opcode::Min, y))
KERMES_BINARY(max, x.apply(ir::Opcode::Max, y))
#undef KERMES_BINARY

inline Array abs(Array x) { return x.apply(ir::Opcode::Abs); }
inline Array sqrt(Array x) { return x.apply(ir::Opcode::Sqrt); }
inline Array sum(Array x, Axis axis) { return x.reduce(ir::Opcode::Add, {axis}); }

Array real(Array x);
Array imag(Array x);
Array conj(Array x);

Array select(Array condition, Array if_true, Array if_false);
Array select(Array condition, Array if_true, double if_false);
Array concatenate(std::initializer_list<Array> pieces, Axis axis);
Array matmul(Array x, Array y);  // Of two batches of matrices.

}  // namespace kermes::expand::linalg
