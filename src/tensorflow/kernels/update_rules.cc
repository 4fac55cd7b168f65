#include "tensorflow/kernels/update_rules.h"

#include <tuple>

namespace kermes::tensorflow {
namespace {

Term map(std::string_view name, const Term& x) { return {x.p, x.p->map(name, {x.value})}; }
Term map(std::string_view name, const Term& x, const Term& y) {
  return {x.p, x.p->map(name, {x.value, y.value})};
}
Term number(const Term& like, std::string_view text) {
  return {like.p, like.p->constant(like.value.type, text)};
}

Term operator+(const Term& x, const Term& y) { return map("add", x, y); }
Term operator-(const Term& x, const Term& y) { return map("subtract", x, y); }
Term operator*(const Term& x, const Term& y) { return map("multiply", x, y); }
Term operator/(const Term& x, const Term& y) { return map("divide", x, y); }
Term sqrt(const Term& x) { return map("sqrt", x); }
Term one_minus(const Term& x) { return number(x, "1.0") - x; }

// `y` if it is greater than `x`, and else `x`. So a NaN stays only in `x`.
Term greater(const Term& x, const Term& y) {
  return {x.p, x.p->select(x.p->compare(x.value, "LT", y.value), y.value, x.value)};
}

Term decay(const Term& mean, const Term& rate, const Term& x) {
  return mean * rate + x * one_minus(rate);
}

// Moves `x` towards zero, but not past it.
Term shrink(const Term& x, const Term& by) {
  Term zero = number(x, "0.0");
  return map("sign", x) * greater(map("abs", x) - greater(by, zero), zero);
}

template <size_t kCount>
auto first(std::vector<Term>& terms) {
  return [&]<size_t... kAll>(std::index_sequence<kAll...>) {
    return std::tie(terms[kAll]...);
  }(std::make_index_sequence<kCount>());
}

void adadelta(Step& s) {
  auto [weights, squares, updates] = first<3>(s.variables);
  auto [rate, rho, epsilon] = first<3>(s.settings);
  squares = decay(squares, rho, s.gradient * s.gradient);
  Term update = sqrt(updates + epsilon) / sqrt(squares + epsilon) * s.gradient;
  weights = weights - update * rate;
  updates = decay(updates, rho, update * update);
}

void adagrad(Step& s) {
  auto [weights, squares] = first<2>(s.variables);
  if (s.node.flag("update_slots")) squares = squares + s.gradient * s.gradient;
  Term norm = s.settings.size() > 1 ? sqrt(squares) + s.settings[1] : sqrt(squares);
  weights = weights - s.settings[0] * s.gradient / norm;
}

void adagrad_dual_averaging(Step& s) {
  auto [weights, sums, squares] = first<3>(s.variables);
  auto [rate, l1, l2, steps] = first<4>(s.settings);
  sums = sums + s.gradient;
  squares = squares + s.gradient * s.gradient;
  weights = map("negate", shrink(sums / steps, l1)) / (l2 + sqrt(squares) / (steps * rate));
}

void adamax(Step& s) {
  auto [weights, mean, norm] = first<3>(s.variables);
  auto [beta1_power, rate, beta1, beta2, epsilon] = first<5>(s.settings);
  mean = mean + (s.gradient - mean) * one_minus(beta1);
  norm = greater(beta2 * norm, map("abs", s.gradient));
  weights = weights - rate / one_minus(beta1_power) * (mean / (norm + epsilon));
}

void amsgrad(Step& s) {
  auto [weights, mean, squares, largest] = first<4>(s.variables);
  auto [beta1_power, beta2_power, rate, beta1, beta2, epsilon] = first<6>(s.settings);
  mean = mean + (s.gradient - mean) * one_minus(beta1);
  squares = squares + (s.gradient * s.gradient - squares) * one_minus(beta2);
  largest = greater(largest, squares);
  Term alpha = rate * sqrt(one_minus(beta2_power)) / one_minus(beta1_power);
  weights = weights - mean * alpha / (sqrt(largest) + epsilon);
}

void ftrl(Step& s) {
  auto [weights, squares, linear] = first<3>(s.variables);
  auto [rate, l1, l2] = first<3>(s.settings);
  Term gradient = s.gradient, exponent = map("negate", s.settings.back());
  Term old_curvature = map("power", squares, exponent);
  squares = squares + gradient * gradient;
  if (s.node.op().ends_with("V2")) gradient = gradient + (s.settings[3] + s.settings[3]) * weights;
  Term curvature = map("power", squares, exponent), growth = curvature - old_curvature;
  if (s.node.flag("multiply_linear_by_lr")) {
    for (Term* x : {&gradient, &l1, &l2}) *x = *x * rate;
  } else {
    for (Term* x : {&growth, &curvature}) *x = *x / rate;
  }
  linear = linear + (gradient - growth * weights);
  weights = map("negate", shrink(linear, l1)) / (curvature + (l2 + l2));
  if (s.node.op().starts_with("ResourceSparse")) return;  // Only that form keeps a NaN.
  Program& p = *weights.p;
  Value is_kept = p.compare(map("abs", linear).value, "GT", l1.value);
  weights.value = p.select(is_kept, weights.value, p.zeros(weights.value.type));
}

void keras_momentum(Step& s) {
  auto [weights, velocity] = first<2>(s.variables);
  auto [rate, momentum] = first<2>(s.settings);
  velocity = velocity * momentum - s.gradient * rate;
  weights =
      weights + (s.node.flag("use_nesterov") ? velocity * momentum - s.gradient * rate : velocity);
}

void momentum(Step& s) {
  auto [weights, sums] = first<2>(s.variables);
  auto [rate, momentum] = first<2>(s.settings);
  sums = sums * momentum + s.gradient;
  weights = weights - (s.node.flag("use_nesterov") ? s.gradient + sums * momentum : sums) * rate;
}

void proximal(Step& s) {
  auto [rate, l1, l2] = first<3>(s.settings);
  if (s.variables.size() > 1) {
    s.variables[1] = s.variables[1] + s.gradient * s.gradient;
    rate = rate / sqrt(s.variables[1]);
  }
  Term& weights = s.variables[0];
  weights = shrink(weights - s.gradient * rate, rate * l1) / (number(l2, "1.0") + l2 * rate);
}

void rms_prop(Step& s) {
  auto [rate, rho, momentum, epsilon] = first<4>(s.settings);
  Term &squares = s.variables.end()[-2], &velocity = s.variables.back();
  squares = decay(squares, rho, s.gradient * s.gradient);
  Term variance = squares + epsilon;
  if (s.variables.size() > 3) {
    Term& mean = s.variables[1];
    mean = decay(mean, rho, s.gradient);
    variance = variance - mean * mean;
  }
  velocity = velocity * momentum + rate * s.gradient / sqrt(variance);
  s.variables[0] = s.variables[0] - velocity;
}

}  // namespace

std::vector<UpdateRule> update_rules() {
  return {
      {"Adadelta", {"var", "accum", "accum_update"}, 6, adadelta, false, true},
      {"Adagrad", {"var", "accum"}, 3, adagrad, false, true},
      {"AdagradV2", {"var", "accum"}, 4, adagrad, false, true},
      {"AdagradDA",
       {"var", "gradient_accumulator", "gradient_squared_accumulator"},
       3,
       adagrad_dual_averaging,
       false,
       true},
      {"AdaMax", {"var", "m", "v"}, 8, adamax, true, false},
      {"AdamWithAmsgrad", {"var", "m", "v", "vhat"}, 10, amsgrad, true, false},
      {"CenteredRMSProp", {"var", "mg", "ms", "mom"}, 8, rms_prop, false, true},
      {"Ftrl", {"var", "accum", "linear"}, 3, ftrl, true, true},
      {"FtrlV2", {"var", "accum", "linear"}, 3, ftrl, true, true},
      {"KerasMomentum", {"var", "accum"}, 3, keras_momentum, false, true},
      {"Momentum", {"var", "accum"}, 3, momentum, false, true},
      {"ProximalAdagrad", {"var", "accum"}, 5, proximal, false, true},
      {"ProximalGradientDescent", {"var"}, 4, proximal, false, true},
      {"RMSProp", {"var", "ms", "mom"}, 7, rms_prop, false, true},
  };
}

}  // namespace kermes::tensorflow
