#include "passes/simplify.h"

#include <algorithm>

#include "ir/rewrite.h"

namespace kermes::passes {

using namespace ir;

namespace {

// More pieces than this are joined in stages, to bound a kernel's arguments and branches.
constexpr size_t kMaxPieces = 32;

bool is_constant(Value x, double value) {
  return constant_value(x) == Scalar::of(x.element(), value);
}

bool is_never_negative(Value x) {
  return x.is(Opcode::Iota) && byte_size(x.element()) >= 4 && x.type().size() <= INT32_MAX;
}

bool all_equal(const Dims& values, int64_t value) { return values == Dims(values.size(), value); }

Value reshape(Builder& b, Value x, const Dims& dims) {
  return b.reshape(x.is(Opcode::Reshape) ? x.operand(0) : x, dims);
}

// Whether a view has all its operand's elements, in their order.
bool is_reshape(const Op& op) {
  const Type& from = op.operands[0].type();
  if (from.size() != op.type().size()) return false;
  auto without_units = [](Dims numbers, const Dims& sizes) {
    std::erase_if(numbers, [&](int64_t dim) { return sizes[dim] == 1; });
    return numbers;
  };
  switch (op.opcode) {
    case Opcode::Broadcast:
      return std::ranges::is_sorted(without_units(op.get<Broadcasting>().mapping, op.type().dims));
    case Opcode::Transpose:
      return std::ranges::is_sorted(without_units(op.get<Permutation>().order, from.dims));
    case Opcode::Reverse:
      return without_units(op.get<Reversal>().dims, from.dims).empty();
    default:
      return op.opcode == Opcode::Reshape || op.opcode == Opcode::Slice;
  }
}

Value simplify_view(Builder& b, const Op& op) {
  Value x = op.operands[0];
  const Dims& dims = op.type().dims;
  if (auto value = constant_value(x)) return b.constant(*value, dims);
  if (op.opcode == Opcode::Reshape && !x.is(Opcode::Reshape) && x.dims() != dims) return {};
  if (is_reshape(op)) return reshape(b, x, dims);
  if (op.opcode == Opcode::Transpose && x.is(Opcode::Transpose)) {
    return b.transpose(x.operand(0),
                       pick(x.op->get<Permutation>().order, op.get<Permutation>().order));
  }
  if (op.opcode == Opcode::Broadcast && x.is(Opcode::Broadcast)) {
    return b.broadcast(x.operand(0), dims,
                       pick(op.get<Broadcasting>().mapping, x.op->get<Broadcasting>().mapping));
  }
  return {};
}

Value simplify_op(Builder& b, Op op);

// f(broadcast(x), constant) is broadcast(f(x, constant)), which does less work.
Value sink_broadcast(Builder& b, Op op) {
  auto found = std::ranges::find_if(op.operands, [](Value x) { return x.is(Opcode::Broadcast); });
  if (found == op.operands.end()) return {};
  const Op& broadcast = *found->op;
  const Dims& small = broadcast.operands[0].dims();
  bool all_alike = std::ranges::all_of(op.operands, [&](Value x) {
    return x.is(Opcode::Constant) || (x.is(Opcode::Broadcast) && x.operand(0).dims() == small &&
                                      x.op->attribute == broadcast.attribute);
  });
  if (!all_alike) return {};
  for (Value& x : op.operands) {
    x = x.is(Opcode::Constant) ? b.constant(*constant_value(x), small) : x.operand(0);
  }
  op.types[0].dims = small;
  return b.broadcast(simplify_op(b, std::move(op)), broadcast.type().dims,
                     broadcast.get<Broadcasting>().mapping);
}

// Likewise a function of a lookup in a smaller table is a lookup in the function's table.
Value sink_gather(Builder& b, const Op& op) {
  Value x = op.operands[0];
  if (kind(op.opcode) != OpKind::Function || op.operands.size() > 1 || !x.is(Opcode::Gather) ||
      2 * x.operand(0).type().size() > x.type().size()) {
    return {};
  }
  return b.gather(b.apply(op.opcode, {x.operand(0)}), x.operand(1), x.op->get<Indexing>(),
                  x.dims());
}

Value simplify_elementwise(Builder& b, const Op& op) {
  const Values& in = op.operands;
  if (auto identity = identity_of(op.opcode, op.type().element)) {
    if (constant_value(in[1]) == identity) return in[0];
    if (constant_value(in[0]) == identity) return in[1];
  }
  if (op.opcode == Opcode::Sub && is_constant(in[1], 0)) return in[0];
  if (op.opcode == Opcode::Div && is_constant(in[1], 1)) return in[0];
  if (op.opcode == Opcode::Pow && is_constant(in[1], 1)) return in[0];
  if (op.opcode == Opcode::Pow && is_constant(in[1], 2))
    return b.apply(Opcode::Mul, {in[0], in[0]});
  if (op.opcode == Opcode::Select && in[0].is(Opcode::Constant))
    return in[is_constant(in[0], 1) ? 1 : 2];
  // JAX wraps negative indices round, even those that it has just counted.
  if (op.opcode == Opcode::Less && is_constant(in[1], 0) && is_never_negative(in[0]))
    return b.constant(Scalar{ElementType::Bool}, op.type().dims);
  if (op.opcode == Opcode::Select && in[1] == in[2]) return in[1];
  if (Value sunk = sink_gather(b, op)) return sunk;
  return sink_broadcast(b, op);
}

Value simplify_concatenate(Builder& b, const Op& op) {
  const Values& pieces = op.operands;
  if (pieces.size() == 1) return pieces[0];
  if (pieces.size() <= kMaxPieces) return {};
  Op outer = op;
  outer.operands.clear();
  for (size_t at = 0; at < pieces.size(); at += kMaxPieces) {
    Values some(pieces.begin() + at, pieces.begin() + std::min(at + kMaxPieces, pieces.size()));
    outer.operands.push_back(b.concatenate(some, op.get<Along>().dim));
  }
  return simplify_op(b, std::move(outer));
}

// Schedules start every lane and every partial sum from the initial value, so one that would
// count each time is applied once, afterwards.
Value simplify_reduce(Builder& b, const Op& op) {
  Value x = op.operands[0], init = op.operands[1];
  auto opcode = binary_opcode(*op.regions[0]);
  auto identity = opcode ? identity_of(*opcode, x.element()) : std::nullopt;
  if (!identity) return {};
  const Dims& dims = op.type().dims;
  bool is_trivial = x.type().size() == op.type().size();
  bool is_harmless =
      constant_value(init) == identity || (opcode == Opcode::Add && is_constant(init, 0));
  if (is_harmless && !is_trivial) return {};
  Value reduced = is_trivial ? reshape(b, x, dims)
                             : b.reduce({x}, {b.constant(*identity)}, op.get<ReducedDims>().dims,
                                        op.regions[0])[0];
  Value once = simplify_op(b, {Opcode::Broadcast, {init}, op.types, Broadcasting{}});
  return simplify_op(b, {*opcode, {once, reduced}, op.types});
}

// Matrix units multiply bytes far faster than words, and to the same result.
Value simplify_dot(Builder& b, const Op& op) {
  Value lhs = op.operands[0], rhs = op.operands[1];
  if (!lhs.is(Opcode::Convert) || !rhs.is(Opcode::Convert)) return {};
  ElementType from = lhs.operand(0).element(), to = lhs.element();
  bool are_bytes = is_integer(from) && bit_width(from) == 8 && rhs.operand(0).element() == from;
  if (!are_bytes || !is_integer(to) || to != op.type().element) return {};
  return b.dot(lhs.operand(0), rhs.operand(0), op.get<Contraction>(), op.type());
}

// Subtracting is adding, which later passes and a card's atomics know.
Value simplify_scatter(Builder& b, const Op& op) {
  if (binary_opcode(*op.regions[0]) != Opcode::Sub) return {};
  return b.scatter({op.operands[0]}, op.operands[1], {b.apply(Opcode::Neg, {op.operands[2]})},
                   op.get<Indexing>(), binary_region(Opcode::Add, op.type().element))[0];
}

// Constants need no hiding, and other passes must see them.
Values simplify_barrier(Builder& b, Values values, Placement placement) {
  auto is_constant = [](Value x) { return x.is(Opcode::Constant); };
  Values hidden = values;
  std::erase_if(hidden, is_constant);
  if (!hidden.empty()) hidden = b.barrier(hidden, placement);
  for (size_t next = 0; Value& x : values) x = is_constant(x) ? x : hidden[next++];
  return values;
}

// A simpler value for an op of one result, or none.
Value replacement(Builder& b, const Op& op) {
  if (is_elementwise(op.opcode)) return simplify_elementwise(b, op);
  if (kind(op.opcode) == OpKind::View) return simplify_view(b, op);
  const Values& in = op.operands;
  switch (op.opcode) {
    case Opcode::Pad: {
      const auto& [low, high, interior] = op.get<Padding>();
      return all_equal(low, 0) && all_equal(high, 0) && all_equal(interior, 0) ? in[0] : Value{};
    }
    case Opcode::Concatenate:
      return simplify_concatenate(b, op);
    case Opcode::DynamicSlice:
      return in[0].type() == op.type() ? in[0] : Value{};
    case Opcode::Update:
      return in[1].type() == op.type() ? in[1] : Value{};
    case Opcode::Reduce:
      return simplify_reduce(b, op);
    case Opcode::Scatter:
      return simplify_scatter(b, op);
    case Opcode::Dot:
      return simplify_dot(b, op);
    default:
      return {};
  }
}

Value simplify_op(Builder& b, Op op) {
  Value simpler = replacement(b, op);
  return simpler ? simpler : b.add(std::move(op)).result();
}

}  // namespace

bool can_simplify(const Op& op) {
  Builder discarded;
  return op.types.size() == 1 && replacement(discarded, op);
}

RegionPtr simplify(const Region& region) {
  return rewrite_nested(region, [](Builder& b, Op op) {
    if (op.opcode == Opcode::Barrier) return simplify_barrier(b, op.operands, op.get<Placement>());
    return op.types.size() == 1 ? Values{simplify_op(b, std::move(op))} : keep(b, std::move(op));
  });
}

}  // namespace kermes::passes
