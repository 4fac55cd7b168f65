#include "passes/types/expand_complex.h"

#include "expand/special/complex.h"
#include "ir/complex.h"
#include "passes/types/type_expansion.h"
#include "support/error.h"

namespace kermes::passes {

using namespace ir;
using expand::special::Parts;

namespace {

Parts parts_of(Builder& b, Value z) {
  if (is_complex(z.element())) return {{b, z.operand(0)}, {b, z.operand(1)}};
  return {{b, z}, Term(b, z).like(0)};
}

Value joined_parts(Parts z) { return complex(z.re, z.im); }

Term literal_part(Builder& b, const Op& op, int which) {
  Type type{real_type(op.type().element), op.type().dims};
  const std::string& pairs = *op.get<Bytes>();
  size_t width = byte_size(type.element);
  std::string data;
  data.reserve(pairs.size() / 2);
  for (size_t at = which * width; at < pairs.size(); at += 2 * width) data.append(pairs, at, width);
  return {b, b.literal(type, std::make_shared<const std::string>(std::move(data)))};
}

Value from_real(Builder& b, Value x) { return joined_parts(parts_of(b, x)); }

Value convert(Parts z, ElementType to) {
  Term re = z.re.convert(real_type(to));
  return is_complex(to) ? complex(re, z.im.convert(real_type(to))) : re;
}

// Four real products, or two if a factor is known to be real.
Value dot(Builder& b, const Op& op) {
  Parts x = parts_of(b, op.operands[0]), y = parts_of(b, op.operands[1]);
  Type type{real_type(op.type().element), op.type().dims};
  auto times = [&](Term lhs, Term rhs) {
    return Term(b, b.dot(lhs, rhs, op.get<Contraction>(), type));
  };
  auto is_real = [](Parts z) { return constant_value(z.im) == Scalar{z.im.element()}; };
  Term re = times(x.re, y.re);
  if (is_real(x)) return convert({re, times(x.re, y.im)}, op.type().element);
  if (is_real(y)) return convert({re, times(x.im, y.re)}, op.type().element);
  return convert({re - times(x.im, y.im), times(x.re, y.im) + times(x.im, y.re)},
                 op.type().element);
}

class ComplexExpansion final : public TypeExpansion {
 public:
  ComplexExpansion() : TypeExpansion(Opcode::Complex, 2) {}

 private:
  bool covers(ElementType type) const override { return is_complex(type); }
  ElementType part_type(ElementType type) const override { return real_type(type); }

  Type stored_type(const Type& type) const override {
    return {real_type(type.element), joined(type.dims, {2})};
  }

  Value store(Builder& b, Value z) const override {
    auto [re, im] = parts_of(b, z);
    return stack(re, im, z.rank());
  }

  Value load(Builder& b, Value pairs, const Type& type) const override {
    return complex(unstack({b, pairs}, type.rank(), 0), unstack({b, pairs}, type.rank(), 1));
  }

  Values expand(Builder& b, Op op) const override {
    if (is_step(op.opcode)) return on_all_parts(b, std::move(op));
    if (op.regions.empty()) return {expand_plain(b, op)};
    // A sum has independent parts, and each is then a plain one for later passes and for atomics.
    std::optional<Opcode> opcode = binary_opcode(*op.regions[0]);
    if (opcode != Opcode::Add && opcode != Opcode::Sub) return on_all_parts(b, std::move(op));
    op.regions[0] = binary_region(*opcode, real_type(op.type().element));
    return {on_each_part(b, op)};
  }

  Value expand_plain(Builder& b, const Op& op) const {
    Type part{real_type(op.type().element), op.type().dims};
    switch (op.opcode) {
      case Opcode::Constant:
        return from_real(b, b.constant({part.element, op.get<Scalar>().bits}, part.dims));
      case Opcode::Iota:
        return from_real(b, b.iota(part, op.get<Along>().dim));
      case Opcode::Literal: {
        Term re = literal_part(b, op, 0);
        return complex(re, literal_part(b, op, 1));
      }
      case Opcode::Complex:
        return b.apply(Opcode::Complex, op.operands);
      case Opcode::Real:
        return op.operands[0].operand(0);
      case Opcode::Imag:
        return op.operands[0].operand(1);
      case Opcode::Convert:
        if (is_complex(op.operands[0].element())) {
          return convert(parts_of(b, op.operands[0]), op.type().element);
        }
        return from_real(b, b.convert(op.operands[0], part.element));
      case Opcode::Abs:
        return modulus(parts_of(b, op.operands[0]));
      case Opcode::Dot:
        return dot(b, op);
      case Opcode::Neg:
      case Opcode::Add:
      case Opcode::Sub:
        return on_each_part(b, op);
      default:
        break;
    }
    if (only_moves(op.opcode)) return on_each_part(b, op);
    if (!is_elementwise(op.opcode)) internal_error(cat(op.opcode, " has no complex form"));
    Parts x = parts_of(b, op.operands[0]);
    if (op.operands.size() == 1) return joined_parts(evaluate(op.opcode, x));
    Parts y = parts_of(b, op.operands[1]);
    if (kind(op.opcode) == OpKind::Comparison) return compare(op.opcode, x, y);
    return joined_parts(evaluate(op.opcode, x, y));
  }
};

}  // namespace

RegionPtr expand_complex(const Region& main) { return ComplexExpansion().run(main); }

}  // namespace kermes::passes
