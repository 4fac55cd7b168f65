#include "expand/scan.h"

#include <algorithm>
#include <cstring>

#include "ir/scan.h"

namespace kermes::expand {

using ir::Builder;
using ir::Dims;
using ir::Opcode;
using ir::Value;
using ir::Values;

namespace {

// Whether a scalar is known to be this number.
bool equals(Value scalar, double number) {
  while (ir::kind(scalar.op->opcode) == ir::OpKind::View && scalar.operand(0).rank() == 0) {
    scalar = scalar.operand(0);
  }
  if (auto constant = ir::constant_value(scalar)) return constant->as_double() == number;
  if (!scalar.is(Opcode::Literal) || !ir::is_complex(scalar.element())) return false;
  ir::Scalar real{ir::real_type(scalar.element())}, imag = real;
  const std::string& bytes = *scalar.op->get<ir::Bytes>();
  std::memcpy(&real.bits, bytes.data(), bytes.size() / 2);
  std::memcpy(&imag.bits, bytes.data() + bytes.size() / 2, bytes.size() / 2);
  return real.as_double() == number && imag.as_double() == 0;
}

// A window counts the initial value once for each element of padding, and a scan does not.
bool may_repeat(Value init, const ir::Region& combiner) {
  std::optional<Opcode> opcode = ir::binary_opcode(combiner);
  if (opcode == Opcode::Add || opcode == Opcode::Xor) return equals(init, 0);
  return opcode != Opcode::Mul || equals(init, 1);
}

}  // namespace

std::optional<Values> scan_windows(Builder& b, const Values& inputs, const Values& inits,
                                   const Window& window, const ir::RegionPtr& combiner) {
  const Dims& dims = inputs[0].dims();
  int64_t axis = std::ranges::max_element(window.sizes) - window.sizes.begin();
  if (window.sizes.size() != dims.size() || dims.empty() || dims[axis] <= 1) return std::nullopt;
  Dims ones(dims.size(), 1), none(dims.size()), sizes = ones, padding = none;
  sizes[axis] = dims[axis];
  padding[axis] = dims[axis] - 1;
  bool is_reversed = window.high == padding;
  bool is_cumulative = window.sizes == sizes && window.strides == ones &&
                       window.dilations == ones && window.base_dilations == ones &&
                       window.low == (is_reversed ? none : padding) &&
                       (is_reversed || window.high == none);
  if (!is_cumulative || !may_repeat(inits[0], *combiner)) return std::nullopt;

  Dims flat{ir::product({dims.begin(), dims.begin() + axis}), dims[axis],
            ir::product({dims.begin() + axis + 1, dims.end()})};
  Values values;
  for (Value x : inputs) {
    if (x.dims() != dims) return std::nullopt;
    values.push_back(b.reshape(x, flat));
  }
  values = ir::scan(b, values, inits, combiner, is_reversed);
  for (Value& x : values) x = b.reshape(x, dims);
  return values;
}

}  // namespace kermes::expand
