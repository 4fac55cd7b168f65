// Most ops only have smaller shapes. Those that know of positions must allow for where the block
// begins.
#include "partition/local_op.h"

#include <algorithm>

#include "ir/argmax.h"
#include "ir/sums.h"

namespace kermes::partition {

using namespace ir;

namespace {

Term widened(Term index) {
  if (index.element() == ElementType::U64) index = min(index, INT64_MAX);
  return index.convert(ElementType::I64);
}

// Whether partial sums of a narrow float stay in f32 until the devices have added them up. For a
// product or a large table that doubles much traffic, so it is done only if they could overflow.
bool has_wide_terms(const Op& op, const Choice& choice) {
  bool may_overflow = has_short_range(op.type().element) && !choice.arrays.back().unreduced.empty();
  if (op.opcode == Opcode::Dot) return may_overflow;
  if (op.opcode == Opcode::Scan || !loses_digits(op)) return false;
  return op.opcode == Opcode::Reduce || may_overflow ||
         op.type().size() <= op.operands.back().type().size();
}

class LocalOp {
 public:
  LocalOp(const LocalDevice& device, const Op& whole, Values operands, const Choice& choice)
      : device_(device), b_(device.b), whole_(whole), choice_(choice), op_(whole) {
    op_.operands = std::move(operands);
    for (size_t i = 0; i < op_.types.size(); ++i) {
      op_.types[i].dims = local_dims(op_.types[i].dims, choice.arrays[op_.operands.size() + i]);
    }
    if (whole.types.empty() || !has_wide_terms(whole, choice)) return;
    if (op_.opcode == Opcode::Dot) {
      op_.types[0].element = ElementType::F32;
    } else {
      op_ = ir::widened(b_, std::move(op_), ElementType::F32);
    }
  }

  Values add() {
    switch (op_.opcode) {
      case Opcode::Iota:
        return {iota()};
      case Opcode::DynamicSlice:
        return {dynamic_slice()};
      case Opcode::Update:
        return {update()};
      case Opcode::Gather:
        return {gather()};
      case Opcode::Scatter:
        return scatter();
      case Opcode::Reduce:
        return reduce();
      default:
        return add_as_it_is();
    }
  }

 private:
  Values add_as_it_is() { return b_.add(op_).results(); }

  // Of the first array.
  const Axes& cut(int64_t dim) const { return choice_.arrays[0].dims[dim]; }
  int64_t whole_size(int64_t dim) const { return whole_.operands[0].dims()[dim]; }
  int64_t block_size(int64_t dim) const { return op_.operands[0].dims()[dim]; }

  // A float could not count so far.
  Value iota() {
    int64_t dim = op_.get<Along>().dim;
    if (cut(dim).empty()) return add_as_it_is()[0];
    const auto& [element, dims] = op_.type();
    Term first = device_.offset(cut(dim), dims[dim]);
    return (Term(b_, b_.iota({first.element(), dims}, dim)) + first.broadcast(dims))
        .convert(element);
  }

  // From an index into the whole of `dim`.
  Term into_block(Term index, int64_t dim, bool is_clamped) const {
    index = widened(index);
    if (is_clamped) index = min(max(index, 0), whole_size(dim) - 1);
    Term first = device_.offset(cut(dim), block_size(dim)).convert(ElementType::I64);
    return index - first.broadcast(index.dims());
  }

  void note_if_held(Term index, int64_t dim) {
    Term is_held = (index >= 0) & (index < block_size(dim));
    is_held_ = is_held_ ? is_held & Term(b_, is_held_) : is_held;
  }

  void move_starts(size_t first_start, const Dims& whole_window) {
    for (int64_t dim = 0; dim < std::ssize(whole_window); ++dim) {
      if (cut(dim).empty() || whole_window[dim] != 1) continue;
      Value& start = op_.operands[first_start + dim];
      start = into_block({b_, start}, dim, /*is_clamped=*/true);
      note_if_held({b_, start}, dim);
    }
  }

  Value dynamic_slice() {
    move_starts(1, whole_.type().dims);
    Value slice = add_as_it_is()[0];
    return is_held_ ? device_.or_zero(is_held_, {}, slice) : slice;
  }

  // A device that does not hold the place writes back what it has.
  Value update() {
    move_starts(2, whole_.operands[1].dims());
    if (Value& patch = op_.operands[1]; is_held_) {
      Values starts(op_.operands.begin() + 2, op_.operands.end());
      Value old = b_.dynamic_slice(op_.operands[0], starts, patch.dims());
      patch = b_.apply(Opcode::Select, {b_.broadcast(is_held_, patch.dims()), patch, old});
    }
    return add_as_it_is()[0];
  }

  void move_indices(Value& indices, const Dims& whole_slices, bool is_clamped) {
    const Indexing& map = op_.get<Indexing>();
    auto is_indexed = [&](int64_t dim) {
      int64_t walk = position(map.window_operand_dims, dim);
      return !cut(dim).empty() && (walk < 0 || whole_slices[map.window_dims[walk]] == 1);
    };
    if (std::ranges::none_of(map.start_dims, is_indexed)) return;
    Values components;
    Dims starts(indices.rank()), limits = indices.dims();
    for (int64_t dim : map.start_dims) {
      limits.back() = (starts.back() = std::ssize(components)) + 1;
      Term index(b_, b_.slice(indices, starts, limits));
      index = is_indexed(dim) ? into_block(index, dim, is_clamped) : widened(index);
      if (is_indexed(dim)) note_if_held(index, dim);
      components.push_back(index);
    }
    indices = b_.concatenate(components, indices.rank() - 1);
  }

  Value gather() {
    move_indices(op_.operands[1], whole_.type().dims, /*is_clamped=*/true);
    Value slices = add_as_it_is()[0];
    if (!is_held_) return slices;
    Dims batch = complement(op_.get<Indexing>().window_dims, slices.rank());
    return device_.or_zero(b_.reshape(is_held_, pick(slices.dims(), batch)), batch, slices);
  }

  // An update that belongs to another block is now out of range, and so is dropped.
  Values scatter() {
    move_indices(op_.operands[op_.types.size()], whole_.operands.back().dims(),
                 /*is_clamped=*/false);
    return add_as_it_is();
  }

  Values reduce() {
    if (choice_.combined.empty()) return add_as_it_is();
    RegionPtr& combiner = op_.regions[0];
    // A block's positions are no longer the plain Iota that passes/order_by_position.h looks for.
    if (carries_positions(whole_)) combiner = in_order_of_position(*combiner);
    Values inits(op_.operands.begin() + op_.types.size(), op_.operands.end());
    // The initial value of a Mul or an Xor must count once. Any other may count on every device.
    if (auto opcode = binary_opcode(*combiner); opcode == Opcode::Mul || opcode == Opcode::Xor) {
      Value identity = b_.constant_like(inits[0], opcode == Opcode::Mul ? 1 : 0);
      Value is_first = device_.offset(choice_.combined, 1) == 0;
      op_.operands[1] = b_.apply(Opcode::Select, {is_first, inits[0], identity});
    }
    Values terms = add_as_it_is();
    Collective among = device_.along(choice_.combined);
    if (terms.size() == 1) return {among.all_reduce(terms[0], *combiner)};
    for (Value& term : terms)
      term = among.all_gather(b_.reshape(term, joined({1}, term.dims())), 0);
    return b_.reduce(terms, inits, {0}, combiner);
  }

  const LocalDevice& device_;
  Builder& b_;
  const Op& whole_;
  const Choice& choice_;
  Op op_;
  Value is_held_;  // Whether the block has what is indexed. Null if it always has.
};

}  // namespace

Values local_op(const LocalDevice& device, const Op& op, Values operands, const Choice& choice) {
  return LocalOp(device, op, std::move(operands), choice).add();
}

}  // namespace kermes::partition
