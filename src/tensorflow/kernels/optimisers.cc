#include "tensorflow/kernels/optimisers.h"

#include <array>

#include "support/error.h"
#include "tensorflow/program.h"

namespace kermes::tensorflow {
namespace {

// One run of an update, whose first three inputs are its variables.
class Update {
 public:
  Update(const Call& call, int gradient_input) : p(call), type_(call.type(gradient_input)) {}

  // Each variable is locked alone, since two inputs may be the same one.
  Value variable(int input) {
    Variable variable(p.call(), input, type_.element);
    if (variable.type().dims != type_.dims) {
      invalid_argument("input ", input,
                       " and grad do not have the same shape: ", variable.type().dims, " and ",
                       type_.dims);
    }
    return widen(p.snapshot(variable));
  }

  Value setting(int input) {
    if (!p.call().type(input).dims.empty()) invalid_argument("input ", input, " is not a scalar");
    return p.broadcast(widen(p.input(input)), type_.dims);
  }

  Value widen(const Value& x) { return p.convert(x, arithmetic_type(type_.element)); }

  void finish(const std::array<Value, 3>& results) {
    for (int i = 0; i < std::ssize(results); ++i) {
      Variable variable(p.call(), i, type_.element);
      if (variable.type().dims == type_.dims)
        p.finish(variable, p.convert(results[i], type_.element));
    }
  }

  Value add(const Value& x, const Value& y) { return p.map("add", {x, y}); }
  Value subtract(const Value& x, const Value& y) { return p.map("subtract", {x, y}); }
  Value multiply(const Value& x, const Value& y) { return p.map("multiply", {x, y}); }
  Value divide(const Value& x, const Value& y) { return p.map("divide", {x, y}); }

  Program p;

 private:
  static inline std::mutex mutex_;  // Or updates that share variables would lose each other's work.
  std::lock_guard<std::mutex> lock_{mutex_};
  Type type_;
};

void adamax(const Call& call) {
  Update u(call, 8);
  Value weights = u.variable(0), mean = u.variable(1), norm = u.variable(2);
  Value beta1_power = u.setting(3), rate = u.setting(4), beta1 = u.setting(5), beta2 = u.setting(6);
  Value epsilon = u.setting(7), gradient = u.widen(u.p.input(8));
  Value one = u.p.constant(gradient.type, "1.0"), size = u.p.map("abs", {gradient});
  mean = u.add(mean, u.multiply(u.subtract(gradient, mean), u.subtract(one, beta1)));
  norm = u.multiply(beta2, norm);
  norm = u.p.select(u.p.compare(norm, "LT", size), size, norm);
  Value step = u.multiply(u.divide(rate, u.subtract(one, beta1_power)),
                          u.divide(mean, u.add(norm, epsilon)));
  u.finish({u.subtract(weights, step), mean, norm});
}

void ftrl(const Call& call, bool has_shrinkage, bool scales_linear) {
  Update u(call, 3);
  Value weights = u.variable(0), squares = u.variable(1), linear = u.variable(2);
  Value gradient = u.widen(u.p.input(3)), rate = u.setting(4), l1 = u.setting(5), l2 = u.setting(6);
  Value exponent = u.p.map("negate", {u.setting(call.input_count() - 1)});
  Value new_squares = u.add(squares, u.multiply(gradient, gradient));
  if (has_shrinkage) {
    gradient = u.add(gradient, u.multiply(u.p.map("multiply", u.setting(7), "2.0"), weights));
  }
  Value curvature = u.p.map("power", {new_squares, exponent});
  Value growth = u.subtract(curvature, u.p.map("power", {squares, exponent}));
  if (scales_linear) {
    for (Value* x : {&gradient, &l1, &l2}) *x = u.multiply(*x, rate);
  } else {
    for (Value* x : {&growth, &curvature}) *x = u.divide(*x, rate);
  }
  linear = u.add(linear, u.subtract(gradient, u.multiply(growth, weights)));
  weights = u.divide(u.subtract(u.multiply(l1, u.p.map("sign", {linear})), linear),
                     u.add(curvature, u.add(l2, l2)));
  Value is_kept = u.p.compare(u.p.map("abs", {linear}), "GT", l1);
  u.finish({u.p.select(is_kept, weights, u.p.zeros(weights.type)), new_squares, linear});
}

Kernel make_ftrl(const Node& node) {
  return [has_shrinkage = node.op().ends_with("V2"),
          scales_linear = node.flag("multiply_linear_by_lr")](const Call& call) {
    ftrl(call, has_shrinkage, scales_linear);
  };
}

}  // namespace

void register_optimiser_kernels() {
  register_kernel({.op = "ResourceApplyAdaMax",
                   .types = {{"T", float_types()}},
                   .host_arguments = {"var", "m", "v"}},
                  [](const Node&) { return adamax; });
  for (const char* op : {"ResourceApplyFtrl", "ResourceApplyFtrlV2"}) {
    register_kernel(
        {.op = op, .types = {{"T", float_types()}}, .host_arguments = {"var", "accum", "linear"}},
        make_ftrl);
  }
}

}  // namespace kermes::tensorflow
