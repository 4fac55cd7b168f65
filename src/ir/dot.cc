#include "ir/dot.h"

#include <algorithm>

namespace kermes::ir {

DotLabels::DotLabels(const Op& dot) {
  const auto& [lhs, rhs, precision] = dot.get<Contraction>();
  int64_t rank = dot.type().rank();
  sizes = dot.type().dims;
  sizes.resize(rank + lhs.size(), 1);
  for (int64_t label = 0; label < std::ssize(sizes); ++label) {
    bool in_lhs = contains(lhs, label);
    if (label < rank) {
      (!in_lhs ? rhs_only : contains(rhs, label) ? batch : lhs_only).push_back(label);
    } else if (in_lhs) {
      summed.push_back(label);
      sizes[label] = dot.operands[0].dims()[position(lhs, label)];
    }
  }
}

bool slides(Value x) {
  bool is_alike = x.is(Opcode::Reshape) || x.is(Opcode::Bitcast) || x.is(Opcode::Convert);
  return is_alike ? slides(x.operand(0)) : x.is(Opcode::Windows);
}

ElementType accumulator_type(const Op& dot) {
  ElementType from = dot.operands[0].element(), to = dot.type().element;
  int bytes = std::max({byte_size(from), byte_size(to), 4});
  if (is_float(from) || is_float(to)) return bytes == 8 ? ElementType::F64 : ElementType::F32;
  return is_signed(to) ? signed_type(bytes) : unsigned_type(bytes);
}

}  // namespace kermes::ir
