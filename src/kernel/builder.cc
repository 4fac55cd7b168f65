#include "kernel/builder.h"

#include <algorithm>

#include "kernel/matrix.h"
#include "kernel/verifier.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace kermes::kernel {

using ir::ElementType;
using ir::Opcode;
using ir::Scalar;

namespace {

bool is_narrow_float(ElementType type) { return is_float(type) && byte_size(type) == 2; }

size_t hash(const Instruction& x) {
  size_t seed = hash_combine(hash_combine(size_t(x.op), size_t(x.math)), x.constant.bits);
  for (Value operand : x.operands) seed = hash_combine(seed, operand->id);
  return seed;
}

bool equal(const Instruction& a, const Instruction& b) {
  return a.op == b.op && a.type == b.type && a.operands == b.operands && a.math == b.math &&
         a.constant == b.constant && a.picks == b.picks;
}

}  // namespace

std::optional<Scalar> constant_value(Value value) {
  return value->op == Op::Constant ? std::optional(value->constant) : std::nullopt;
}

Builder::Builder(std::string name, ElementType index_type)
    : kernel_{std::move(name), index_type}, open_{&kernel_.body} {}

Kernel Builder::finish() {
  verify(kernel_);
  return std::move(kernel_);
}

ArrayRef Builder::argument(std::string name, ElementType element, int64_t size) {
  KERMES_CHECK(kernel_.arrays.empty() || kernel_.arrays.back().space == Space::Argument);
  kernel_.arrays.push_back({std::move(name), Space::Argument, element, size});
  return {static_cast<int>(kernel_.arrays.size()) - 1};
}

ArrayRef Builder::shared(std::string name, ElementType element, int64_t size) {
  kernel_.arrays.push_back({std::move(name), Space::Shared, element, size});
  return {static_cast<int>(kernel_.arrays.size()) - 1};
}

bool Builder::is_visible(Value value) const {
  return std::ranges::find(open_, homes_[value->id]) != open_.end();
}

Instruction* Builder::append(Instruction instruction) {
  for (Value operand : instruction.operands) KERMES_CHECK(is_visible(operand));
  instruction.id = kernel_.instruction_count++;
  homes_.push_back(open_.back());
  return open_.back()->emplace_back(std::make_unique<Instruction>(std::move(instruction))).get();
}

Value Builder::pure(Instruction instruction) {
  size_t key = hash(instruction);
  for (auto [at, end] = pure_.equal_range(key); at != end; ++at) {
    if (equal(*at->second, instruction) && is_visible(at->second)) return at->second;
  }
  return pure_.emplace(key, append(std::move(instruction)))->second;
}

Values Builder::with_equal_lanes(Values operands) {
  int lanes = 1;
  for (Value operand : operands) lanes = std::max(lanes, operand->type.lanes);
  for (Value& operand : operands) operand = splat(operand, lanes);
  return operands;
}

Value Builder::constant(Scalar value, int lanes) {
  return pure({.op = Op::Constant, .type = {value.type, lanes}, .constant = value});
}

Value Builder::constant(ElementType element, double value, int lanes) {
  return constant(Scalar::of(element, value), lanes);
}

Value Builder::math(Opcode opcode, Values operands) {
  ElementType element = operands.back()->type.element;
  KERMES_CHECK(is_elementwise(opcode) && accepts(opcode, element));
  bool compares = kind(opcode) == ir::OpKind::Comparison;
  if (is_narrow_float(element) && opcode != Opcode::Select) {
    for (Value& operand : operands) operand = convert(operand, ElementType::F32);
    Value wide = math(opcode, std::move(operands));
    return compares ? wide : convert(wide, element);
  }
  operands = with_equal_lanes(std::move(operands));
  Type type{compares ? ElementType::Bool : element, operands[0]->type.lanes};
  return pure({Op::Math, type, std::move(operands), opcode});
}

Value Builder::convert(Value x, ElementType to) {
  if (x->type.element == to) return x;
  return pure({Op::Math, {to, x->type.lanes}, {x}, Opcode::Convert});
}

Value Builder::bitcast(Value x, ElementType to) {
  if (x->type.element == to) return x;
  int bytes = x->type.lanes * byte_size(x->type.element);
  KERMES_CHECK(bytes % byte_size(to) == 0);
  return pure({Op::Math, {to, bytes / byte_size(to)}, {x}, Opcode::Bitcast});
}

Value Builder::mul_add(Value a, Value b, Value c) {
  if (!is_float(c->type.element)) return math(Opcode::Add, {math(Opcode::Mul, {a, b}), c});
  KERMES_CHECK(!is_narrow_float(c->type.element));
  Values operands = with_equal_lanes({a, b, c});
  return pure({Op::MulAdd, operands[0]->type, operands});
}

Value Builder::both(Value a, Value b) {
  if (!a || !b) return a ? a : b;
  if (auto known = constant_value(a)) return known->bits ? b : a;
  if (auto known = constant_value(b)) return known->bits ? a : b;
  return math(Opcode::And, {a, b});
}

Value Builder::splat(Value x, int lanes) {
  if (x->type.lanes == lanes) return x;
  KERMES_CHECK(x->type.lanes == 1);
  if (auto known = constant_value(x)) return constant(*known, lanes);
  return pure({Op::Splat, {x->type.element, lanes}, {x}});
}

Value Builder::shuffle(Value a, Value b, std::vector<int> picks) {
  KERMES_CHECK(a->type == b->type && a->type.lanes > 1);
  Type type{a->type.element, static_cast<int>(picks.size())};
  return pure({.op = Op::Shuffle, .type = type, .operands = {a, b}, .picks = std::move(picks)});
}

Value Builder::extract(Value vector, int first, int count) {
  if (vector->type.lanes == 1 || vector->type.lanes == count) return vector;
  std::vector<int> picks;
  for (int i = 0; i < count; ++i) picks.push_back(first + i);
  return shuffle(vector, vector, std::move(picks));
}

Value Builder::join(const Values& parts) {
  if (parts.size() == 1) return parts[0];
  Type type{parts[0]->type.element, 0};
  for (Value part : parts) {
    KERMES_CHECK(part->type.element == type.element);
    type.lanes += part->type.lanes;
  }
  return pure({Op::Join, type, parts});
}

Value Builder::variable(Value initial) { return append({Op::Variable, initial->type, {initial}}); }

Value Builder::get(Value variable) { return append({Op::Get, variable->type, {variable}}); }

void Builder::set(Value variable, Value value) {
  KERMES_CHECK(variable->type.element == value->type.element);
  append({Op::Set, {}, {variable, splat(value, variable->type.lanes)}});
}

void Builder::fill(Block& block, const std::function<void()>& body) {
  open_.push_back(&block);
  body();
  open_.pop_back();
}

void Builder::loop(const Index& count, const std::function<void(Index)>& body) {
  if (count.max() <= 0) return;
  if (count == 1) return body(0);
  Instruction* loop = append({Op::Loop, {kernel_.index_type}, {value_of(count)}});
  fill(loop->body, [&] { body(index_of(loop, 0, count.max() - 1)); });
}

void Builder::when(Value condition, const std::function<void()>& body,
                   const std::function<void()>& otherwise) {
  if (!condition) return body();
  if (auto known = constant_value(condition)) {
    if (const auto& side = known->bits ? body : otherwise) side();
    return;
  }
  KERMES_CHECK(condition->type == Type{ElementType::Bool});
  Instruction* branch = append({Op::If, {}, {condition}});
  fill(branch->body, body);
  if (otherwise) fill(branch->otherwise, otherwise);
}

void Builder::repeat(const std::function<Value()>& body) {
  Value again = variable(constant(ElementType::Bool, 1));
  fill(append({Op::Repeat, {}, {again}})->body, [&] { set(again, body()); });
}

void Builder::subroutine(const std::function<void()>& body) {
  fill(append({Op::Subroutine})->body, body);
}

void Builder::multiply(const Microkernel& tile, const ArrayRef& left, const ArrayRef& right,
                       const Index& trips, const ArrayRef& sums, Value adds) {
  auto address = [&](const ArrayRef& of) -> Value {
    KERMES_CHECK(array(of).element == tile.instruction->sum);
    return append({.op = Op::Address,
                   .type = {ElementType::I64},
                   .operands = {value_of(of.base)},
                   .array = of.id});
  };
  kernel_.arrays[sums.id].written = true;
  append({.op = Op::Microkernel,
          .operands = {address(left), address(right), value_of(trips), address(sums), adds},
          .number = std::ssize(kernel_.microkernels)});
  kernel_.microkernels.push_back(tile);
}

void Builder::barrier() { append({Op::Barrier}); }

void Builder::full_barrier() { append({Op::FullBarrier}); }

Value Builder::exchange_lanes(Value x, int lane_xor) {
  return append({.op = Op::ExchangeLanes, .type = x->type, .operands = {x}, .number = lane_xor});
}

Value Builder::larger(Value a, Value b) {
  Values operands = with_equal_lanes({a, b});
  return pure({Op::Larger, operands[0]->type, operands});
}

Value Builder::exp2(Value x) { return pure({Op::Exp2, x->type, {x}}); }

Value Builder::multiply(const MatrixInstruction& x, Value left, Value right, Value sums) {
  KERMES_CHECK((left->type == Type{x.operand, x.left.elements()} &&
                right->type == Type{x.operand, x.right.elements()} &&
                sums->type == Type{x.sum, x.sums.elements()}));
  if (x.name.empty()) return mul_add(left, right, sums);
  return append(
      {.op = Op::Matrix, .type = sums->type, .operands = {left, right, sums}, .name = x.name});
}

void Builder::await_copies() { append({Op::AwaitCopies}); }

void Builder::fence() { append({Op::Fence}); }

}  // namespace kermes::kernel
