// The half of Builder that turns index expressions into arithmetic and memory accesses.

#include <algorithm>
#include <numeric>

#include "kernel/builder.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace kermes::kernel {

using ir::ElementType;
using ir::Opcode;
using ir::Scalar;
using Kind = Index::Atom::Kind;

Index Builder::group_id(int64_t groups) {
  kernel_.groups = groups;
  return index_of(append({Op::GroupId, {kernel_.index_type}}), 0, groups - 1);
}

Index Builder::thread_id(int threads) {
  kernel_.threads = threads;
  return index_of(append({Op::ThreadId, {kernel_.index_type}}), 0, threads - 1);
}

Index Builder::lanes(int count) {
  auto [at, is_new] = lanes_.try_emplace(count, Index::variable(variables_.size(), 0, count - 1));
  if (is_new) variables_.push_back({nullptr, count});
  return at->second;
}

int Builder::lanes_of(const Index& index) const {
  int lanes = 1;
  for (const auto& [atom, scale] : index.terms()) {
    bool is_variable = atom->kind == Kind::Variable;
    lanes =
        std::max(lanes, is_variable ? variables_[atom->number].lanes : lanes_of(atom->dividend));
  }
  return lanes;
}

void Builder::require_room(double magnitude) const {
  if (kernel_.index_type == ElementType::I32 && magnitude > INT32_MAX) throw IndexOverflow();
}

Index Builder::index_of(Value value, int64_t min, int64_t max) {
  if (auto known = constant_value(value)) return known->as_integer();
  require_room(static_cast<double>(std::max(-min, max)));
  value = convert(value, kernel_.index_type);
  // One value is one variable, so that equal addresses compare equal.
  auto [at, is_new] = variable_ids_.try_emplace(value, variables_.size());
  if (is_new) variables_.push_back({value, value->type.lanes});
  return Index::variable(at->second, min, max);
}

Value Builder::index_op(Op op, Value a, int64_t b) {
  return pure({op, a->type, {a, constant(Scalar::of_integer(a->type.element, b), a->type.lanes)}});
}

Value Builder::value_of(const Index::Atom& atom) {
  if (atom.kind == Kind::Variable) {
    auto [value, lanes] = variables_[atom.number];
    return value ? value : pure({Op::Lanes, {kernel_.index_type, lanes}});
  }
  // Machines round towards zero, so lift the dividend until it cannot be negative.
  int64_t lift = std::max<int64_t>(-floor_div(atom.dividend.min(), atom.number), 0);
  Value dividend = value_of(atom.dividend + lift * atom.number);
  // No processor divides 64-bit lanes together.
  int64_t largest = std::max(atom.dividend.max() + lift * atom.number, atom.number);
  require_room(static_cast<double>(largest));
  if (dividend->type.lanes > 1 && largest <= INT32_MAX) {
    dividend = convert(dividend, ElementType::I32);
  }
  Op op = atom.kind == Kind::Remainder ? Op::IndexRem : Op::IndexDiv;
  Value result = convert(index_op(op, dividend, atom.number), kernel_.index_type);
  return op == Op::IndexRem || lift == 0 ? result : index_op(Op::IndexAdd, result, -lift);
}

// Scalars first, outer loops before inner ones, and the constant last: partial sums can then be
// hoisted or shared, and the constant folds into an addressing mode.
Value Builder::value_of(const Index& index) {
  require_room(index.magnitude());
  Values terms;
  for (const auto& [atom, scale] : index.terms()) {
    terms.push_back(scale == 1 ? value_of(*atom) : index_op(Op::IndexMul, value_of(*atom), scale));
  }
  if (terms.empty()) return constant(Scalar::of_integer(kernel_.index_type, index.offset()));
  std::ranges::stable_partition(terms, [](Value term) { return term->type.lanes == 1; });
  Value sum = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    Values operands = with_equal_lanes({sum, terms[i]});
    sum = pure({Op::IndexAdd, operands[0]->type, operands});
  }
  return index.offset() == 0 ? sum : index_op(Op::IndexAdd, sum, index.offset());
}

Value Builder::less(const Index& a, const Index& b) {
  Index difference = a - b;
  if (difference.max() < 0 || difference.min() >= 0) {
    return constant(ElementType::Bool, difference.max() < 0);
  }
  // Division keeps the sign, and may take the lanes out: 8 * i + lane < 64 is i < 8.
  Index coarse = difference / lanes_of(difference);
  if (lanes_of(coarse) == 1) difference = coarse;
  Value variable_part = value_of(difference - difference.offset());
  Value bound = value_of(-difference.offset());
  if (variable_part->type.lanes > 1 && difference.magnitude() <= INT32_MAX) {
    variable_part = convert(variable_part, ElementType::I32);
    bound = convert(bound, ElementType::I32);
  }
  return math(Opcode::Less, {variable_part, bound});
}

namespace {

// The offset of lane 0, if the lanes of `offset` lie `step` elements apart.
std::optional<Index> first_lane(Builder& b, const Index& offset, int64_t step) {
  Index first = offset - b.lanes(b.lanes_of(offset)) * step;
  return b.lanes_of(first) == 1 ? std::optional(first) : std::nullopt;
}

}  // namespace

int Builder::alignment(const ArrayRef& in, const Index& offset) const {
  int64_t elements = offset.offset();
  for (const Index::Term& term : offset.terms()) elements = std::gcd(elements, term.scale);
  if (array(in).space == Space::Argument) elements = std::gcd(elements, array(in).size);
  return static_cast<int>(std::gcd(elements * byte_size(array(in).element), kArrayAlignment));
}

Value Builder::load(const ArrayRef& from, const Index& position, Value mask) {
  Index offset = from.base + position;
  Type type{array(from).element, lanes_of(offset)};
  if (offset.min() >= 0 && offset.max() < array(from).size) mask = nullptr;
  auto emit = [&](Op op, Value where, int aligned = 1) -> Value {
    Values operands{where};
    if (mask) operands.push_back(splat(mask, type.lanes));
    return append(
        {.op = op, .type = type, .operands = operands, .array = from.id, .alignment = aligned});
  };
  auto consecutive = [&](const Index& first) {
    return emit(Op::Load, value_of(first), alignment(from, first));
  };
  if (mask && mask->type.lanes > type.lanes) {
    // Some lanes want one element: any that exists is safe to read, and right if any lane is on.
    Value last = value_of(array(from).size - 1);
    mask = nullptr;
    return emit(Op::Load,
                math(Opcode::Min, {math(Opcode::Max, {value_of(offset), value_of(0)}), last}));
  }
  if (auto first = first_lane(*this, offset, 1)) return consecutive(*first);
  if (auto first = first_lane(*this, offset, -1)) {
    std::vector<int> picks;
    for (int lane = type.lanes; lane-- > 0;) picks.push_back(lane);
    if (mask && mask->type.lanes > 1) mask = shuffle(mask, mask, picks);
    Value reversed = consecutive(*first - (type.lanes - 1));
    return shuffle(reversed, reversed, picks);
  }
  Value offsets = value_of(offset);
  return emit(Op::Gather,
              array(from).size <= INT32_MAX ? convert(offsets, ElementType::I32) : offsets);
}

void Builder::store(const ArrayRef& to, const Index& position, Value value) {
  Index offset = to.base + position;
  KERMES_CHECK(value->type.element == array(to).element);
  kernel_.arrays[to.id].written = true;
  auto emit = [&](Value where, Value what, int aligned = 1) {
    append({.op = Op::Store, .operands = {where, what}, .array = to.id, .alignment = aligned});
  };
  int lanes = lanes_of(offset);
  if (auto first = first_lane(*this, offset, 1)) {
    return emit(value_of(*first), splat(value, lanes), alignment(to, *first));
  }
  Value offsets = value_of(offset);
  for (int lane = 0; lane < lanes; ++lane) emit(extract(offsets, lane), extract(value, lane));
}

void Builder::copy(const ArrayRef& to, const Index& position, Value value) {
  Index offset = to.base + position;
  std::optional<Index> first = first_lane(*this, offset, 1);
  int bytes = lanes_of(offset) * byte_size(array(to).element);
  bool is_direct = first && value->op == Op::Load && value->operands.size() == 1 &&
                   value->type == Type{array(to).element, lanes_of(offset)} &&
                   kernel_.arrays[value->array].space == Space::Argument && bytes >= 4 &&
                   value->alignment % bytes == 0 && alignment(to, *first) % bytes == 0;
  if (!is_direct) return store(to, position, value);
  kernel_.arrays[to.id].written = true;
  append(
      {.op = Op::Copy, .operands = {value_of(*first), value}, .array = to.id, .alignment = bytes});
}

void Builder::prefetch(const ArrayRef& from, const Index& offset) {
  append({.op = Op::Prefetch, .operands = {value_of(from.base + offset)}, .array = from.id});
}

Value Builder::compare_exchange(const ArrayRef& in, const Index& offset, Value expected,
                                Value desired) {
  kernel_.arrays[in.id].written = true;
  return append({.op = Op::CompareExchange,
                 .type = expected->type,
                 .operands = {value_of(in.base + offset), expected, desired},
                 .array = in.id});
}

Value Builder::atomic_exchange(const ArrayRef& in, const Index& offset, Value value) {
  kernel_.arrays[in.id].written = true;
  return append({.op = Op::AtomicExchange,
                 .type = value->type,
                 .operands = {value_of(in.base + offset), value},
                 .array = in.id});
}

void Builder::atomic_add(const ArrayRef& to, const Index& offset, Value value) {
  kernel_.arrays[to.id].written = true;
  append({.op = Op::AtomicAdd, .operands = {value_of(to.base + offset), value}, .array = to.id});
}

}  // namespace kermes::kernel
