#include "expand/linalg/control.h"

namespace kermes::expand::linalg {

using ir::Builder;
using ir::Term;
using ir::Value;
using ir::Values;

namespace {

Values values_of(const Variables& variables) {
  Values values;
  for (const Array* variable : variables) values.push_back(variable->term());
  return values;
}

void assign(const Variables& variables, Scope& scope, const Values& values) {
  for (size_t i = 0; i < variables.size(); ++i) *variables[i] = {scope, values[i]};
}

struct Traced {
  Values operands;
  ir::RegionPtr region;
};

Traced trace(const Variables& inputs, const Variables& outputs, const std::function<void()>& body,
             std::optional<int64_t> batch = {}) {
  Scope& outer = inputs[0]->scope();
  Values initial = values_of(inputs);
  Builder b;
  Scope scope(b, outer, batch);
  for (size_t i = 0; i < inputs.size(); ++i) *inputs[i] = scope.parameter(initial[i]);
  body();
  Values results = values_of(outputs);
  assign(inputs, outer, initial);
  return {scope.operands(), b.finish(results)};
}

// The first variable is a counter, and the loop ends once that reaches `limit`.
void count_to(int64_t limit, const Variables& carried, const std::function<void()>& body,
              std::optional<int64_t> trip_count) {
  Scope& scope = carried[0]->scope();
  auto [operands, region] = trace(carried, carried, body);
  Builder b;
  Term counter(b, b.parameters(ir::types_of(operands))[0]);
  ir::RegionPtr condition = b.finish({counter < limit});
  assign(carried, scope, scope.builder().while_loop(operands, condition, region, trip_count));
}

}  // namespace

void loop(int64_t count, const Variables& carried, const std::function<void(Array)>& body) {
  if (count == 0) return;
  Array counter = carried[0]->index(0);
  if (count == 1) return body(counter);
  auto step = [&] {
    body(counter);
    counter = counter + 1;
  };
  count_to(count, ir::joined({&counter}, carried), step, count);
}

Array loop_until(Array is_done, int64_t limit, const Variables& carried,
                 const std::function<Array()>& body) {
  // The counter passes the limit only by being done.
  Array counter = select(~is_done.reshape({}), is_done.index(0), limit + 1);
  auto step = [&] { counter = select(~body().reshape({}), counter + 1, limit + 1); };
  count_to(limit, ir::joined({&counter}, carried), step, std::nullopt);
  return (counter > limit).reshape({1, 1});
}

void for_each_matrix(const Variables& inputs, const Variables& outputs,
                     const std::function<void()>& body) {
  Scope& scope = inputs[0]->scope();
  auto [operands, region] = trace(inputs, outputs, body, inputs[0]->dims()[0]);
  assign(outputs, scope, scope.builder().resident(operands, region));
}

Scope::Scope(Builder& b, Scope& outer, std::optional<int64_t> batch)
    : launches_are_costly(outer.launches_are_costly), b_(b), outer_(&outer), batch_(batch) {
  b.location = outer.b_.location;
  outer.inner_ = this;
}

Scope::~Scope() {
  if (outer_) outer_->inner_ = nullptr;
}

Value Scope::add_parameter(Value operand) {
  ir::Type type = operands_.emplace_back(operand).type();
  if (batch_) type.dims.erase(type.dims.begin());
  return b_.parameter(type);
}

Array Scope::parameter(Value operand) { return {*this, add_parameter(operand)}; }

Value Scope::capture(const Scope& home, Value value) {
  if (&home == this) return value;
  if (auto constant = ir::constant_value(value)) return b_.constant(*constant, value.dims());
  if (value.is(ir::Opcode::Iota)) return b_.add(*value.op).result();
  Value& inside = captured_[value];
  if (inside) return inside;
  Value operand = outer_->capture(home, value);
  if (batch_) {
    operand = outer_->b_.broadcast(operand, ir::joined({*batch_}, value.dims()),
                                   ir::sequence(1, value.rank() + 1));
  }
  return inside = add_parameter(operand);
}

}  // namespace kermes::expand::linalg
