#include "tensorflow/kernels/gradients.h"

#include "support/error.h"
#include "tensorflow/internals.h"
#include "tensorflow/program.h"
#include "tensorflow/registry.h"

namespace kermes::tensorflow {
namespace {

// Of `x`, which is the activation's input for a ReLU, and else its output.
using Slope = Value (*)(Program&, const Value& x);

Value relu(Program& p, const Value& x) {
  return p.convert(p.compare(x, "GT", p.zeros(x.type)), x.type.element);
}

Value relu6(Program& p, const Value& x) {
  return p.select(p.compare(x, "LT", p.constant(x.type, "6.0")), relu(p, x), p.zeros(x.type));
}

Value exponential(Program& p, const Value& x, std::string_view offset, std::string_view scale) {
  return p.select(p.compare(x, "LT", p.zeros(x.type)), p.map("add", x, offset),
                  p.constant(x.type, scale));
}

Value elu(Program& p, const Value& x) { return exponential(p, x, "1.0", "1.0"); }

Value selu(Program& p, const Value& x) {
  Value slope = exponential(p, x, "1.7580993408473768", "1.0507009873554805");
  // From 2.22 on, the CPU's passes a NaN on.
  return internals::release().version < "2.22" ? slope : p.select(p.compare(x, "EQ", x), slope, x);
}

void require_same_shape(const Value& x, const Value& y) {
  if (x.type.dims != y.type.dims) {
    invalid_argument("Inputs must have the same shape: ", x.type.dims, " vs. ", y.type.dims);
  }
}

void register_activation(std::string op, Slope slope) {
  Kernel kernel = [slope](const Call& call) {
    Program p(call);
    Value gradient = p.input(0), x = p.input(1);
    require_same_shape(gradient, x);
    p.finish(p.map("multiply", {gradient, slope(p, x)}));
  };
  register_pure_kernel({.op = std::move(op), .types = {{"T", float_types()}}},
                       [kernel](const Node&) { return kernel; });
}

// Of a power's result, and that result's gradient.
using Chain = Value (*)(Program&, const Value& y, const Value& dy);

Value root(Program& p, const Value& y, const Value& dy) {
  return p.map("divide", {p.map("multiply", dy, "0.5"), y});
}

Value reciprocal(Program& p, const Value& y, const Value& dy) {
  return p.map("negate", {p.map("multiply", {p.map("multiply", {dy, y}), y})});
}

Value reciprocal_root(Program& p, const Value& y, const Value& dy) {
  Value half = p.map("multiply", p.map("multiply", {dy, y}), "-0.5");
  return p.map("multiply", {half, p.map("multiply", {y, y})});
}

// A gradient of zero stays zero, even at the pole.
void register_power(std::string op, Chain chain) {
  Kernel kernel = [chain](const Call& call) {
    Program p(call);
    DataType element = call.type(0).element, wide = arithmetic_type(element);
    Value y = p.convert(p.input(0), wide), dy = p.convert(p.input(1), wide);
    require_same_shape(y, dy);
    Value zeros = p.zeros(y.type);
    p.finish(p.convert(p.select(p.compare(dy, "EQ", zeros), zeros, chain(p, y, dy)), element));
  };
  register_pure_kernel({.op = std::move(op), .types = {{"T", float_types()}}},
                       [kernel](const Node&) { return kernel; });
}

}  // namespace

void register_gradient_kernels() {
  register_activation("ReluGrad", relu);
  register_activation("Relu6Grad", relu6);
  register_activation("EluGrad", elu);
  register_activation("SeluGrad", selu);
  register_power("SqrtGrad", root);
  register_power("ReciprocalGrad", reciprocal);
  register_power("RsqrtGrad", reciprocal_root);
}

}  // namespace kermes::tensorflow
