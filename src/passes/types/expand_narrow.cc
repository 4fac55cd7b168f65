#include "passes/types/expand_narrow.h"

#include <algorithm>

#include "passes/expand_thin_dots.h"
#include "passes/types/narrow_floats.h"
#include "passes/types/type_expansion.h"
#include "support/error.h"

namespace kermes::passes {

using namespace ir;

namespace {

constexpr ElementType kByte = ElementType::U8;

// The type that holds every value of a narrow one. Any other is its own.
ElementType wide_type(ElementType type) {
  if (!is_narrow(type)) return type;
  return is_float(type) ? ElementType::F32 : is_signed(type) ? ElementType::I8 : kByte;
}

int spare_bits(ElementType type) { return 8 - bit_width(type); }
Term low_bits(Term byte, ElementType type) { return byte & (0xff >> spare_bits(type)); }
Term from_bits(Term byte, ElementType type) { return low_bits(byte, type).bitcast(type); }

// The host may have left anything in a byte's spare bits.
Term zero_extended(Builder& b, Value x) { return low_bits({b, x.operand(0)}, x.element()); }

Term sign_extended(Builder& b, Value x) {
  Term raised = Term(b, x.operand(0)).bitcast(ElementType::I8) << spare_bits(x.element());
  return raised.apply(Opcode::ShiftRightSigned, raised.like(spare_bits(x.element())));
}

Term widen(Builder& b, Value x) {
  if (!is_narrow(x.element())) return {b, x};
  if (is_float(x.element())) return decode_float({b, x.operand(0)}, x.element());
  return is_signed(x.element()) ? sign_extended(b, x) : zero_extended(b, x);
}

// From a type that kernels know. Into an integer, a float saturates and an integer wraps.
Term convert(Term x, ElementType to) {
  if (!is_narrow(to)) return x.convert(to);
  if (is_float(to)) {
    if (x.element() != ElementType::F64) x = x.convert(ElementType::F32);
    return encode_float(x, to).bitcast(to);
  }
  Term wide = x.convert(wide_type(to));
  if (is_float(x.element())) {
    wide = min(max(wide, Scalar::lowest(to).as_integer()), Scalar::highest(to).as_integer());
  }
  return from_bits(wide.bitcast(kByte), to);
}

Term bitcast(Builder& b, Value x, ElementType to) {
  Term byte = is_narrow(x.element()) ? zero_extended(b, x) : Term(b, x).bitcast(kByte);
  return is_narrow(to) ? from_bits(byte, to) : byte.bitcast(to);
}

// Most ops see an integer's value, but these see its bits, whatever its sign.
Term widen_for(Opcode opcode, Builder& b, Value x) {
  switch (opcode) {
    case Opcode::Popcount:
    case Opcode::LeadingZeros:
    case Opcode::ShiftRight:
      return zero_extended(b, x);
    case Opcode::ShiftRightSigned:
      return sign_extended(b, x);
    default:
      return widen(b, x);
  }
}

Term arithmetic(Builder& b, const Op& op) {
  Values operands;
  for (Value x : op.operands) operands.push_back(widen_for(op.opcode, b, x));
  Term result(b, b.apply(op.opcode, operands));
  if (op.opcode == Opcode::LeadingZeros) result = result - spare_bits(op.type().element);
  return convert(result, op.type().element);
}

// For an op whose whole result may be made in the wide type, and narrowed once.
Term in_wide_type(Builder& b, Op op) {
  ElementType type = op.type().element;
  for (Value& x : op.operands) x = widen(b, x);
  op.types[0].element = wide_type(type);
  for (RegionPtr& combiner : op.regions) {
    combiner = binary_region(*binary_opcode(*combiner), wide_type(type));
  }
  return convert({b, b.add(std::move(op)).result()}, type);
}

// A Dot's operand, from its bytes: as it is, or in BF16, which holds it exactly. This is done
// beneath any views, since windows have many times the elements of what they slide over.
Value factor(Builder& b, Value bytes, ElementType type, bool is_native) {
  if (kind(bytes.op->opcode) != OpKind::View) {
    Term byte(b, bytes);
    return is_native ? byte.bitcast(type) : decode_float(byte, type).convert(ElementType::BF16);
  }
  Op view = *bytes.op;
  view.operands[0] = factor(b, view.operands[0], type, is_native);
  view.types[0].element = view.operands[0].element();
  return b.add(std::move(view)).result();
}

bool is_plain_reduction(const Op& op) {
  std::optional<Opcode> opcode = binary_opcode(*op.regions[0]);
  return opcode && identity_of(*opcode, op.type().element);
}

bool is_index(const Op& op, size_t operand) {
  if (op.opcode == Opcode::Gather || op.opcode == Opcode::DynamicSlice) return operand >= 1;
  if (op.opcode == Opcode::Update) return operand >= 2;
  return op.opcode == Opcode::Scatter && operand == op.types.size();
}

class NarrowExpansion final : public TypeExpansion {
 public:
  explicit NarrowExpansion(const std::vector<ElementType>& dot_types)
      : TypeExpansion(Opcode::Bitcast, 1), dot_types_(dot_types) {}

 private:
  bool covers(ElementType type) const override { return is_narrow(type); }
  ElementType part_type(ElementType) const override { return kByte; }
  Type stored_type(const Type& type) const override { return {kByte, type.dims}; }
  Value store(Builder&, Value x) const override { return x.operand(0); }

  Value load(Builder& b, Value bytes, const Type& type) const override {
    return b.bitcast(bytes, type.element);
  }

  Values expand(Builder& b, Op op) const override {
    switch (op.opcode) {
      case Opcode::Convert:
        return {convert(widen(b, op.operands[0]), op.type().element)};
      case Opcode::Bitcast:
        return {bitcast(b, op.operands[0], op.type().element)};
      case Opcode::Iota:
        return {in_wide_type(b, std::move(op))};
      case Opcode::Dot:
        return {dot(b, std::move(op))};
      case Opcode::Reduce:
        if (is_plain_reduction(op)) return {in_wide_type(b, std::move(op))};
        break;
      case Opcode::Constant:
        std::get<Scalar>(op.attribute).type = kByte;
        break;
      default:
        if (only_moves(op.opcode) || is_step(op.opcode) || !op.regions.empty()) break;
        if (!is_elementwise(op.opcode)) internal_error(cat(op.opcode, " has no narrow form"));
        return {arithmetic(b, op)};
    }
    for (size_t i = 0; i < op.operands.size(); ++i) {
      if (is_index(op, i)) op.operands[i] = widen(b, op.operands[i]);
    }
    return on_all_parts(b, std::move(op));
  }

  Value dot(Builder& b, Op op) const {
    ElementType type = op.operands[0].element();
    if (!is_float(type) || is_narrow(op.type().element)) return in_wide_type(b, std::move(op));
    bool is_native = std::ranges::count(dot_types_, type) > 0 && !is_thin(op);
    for (Value& x : op.operands) x = factor(b, x.operand(0), type, is_native);
    return b.add(std::move(op)).result();
  }

  const std::vector<ElementType>& dot_types_;
};

}  // namespace

RegionPtr expand_narrow(const Region& main, const std::vector<ElementType>& dot_types) {
  return NarrowExpansion(dot_types).run(main);
}

}  // namespace kermes::passes
