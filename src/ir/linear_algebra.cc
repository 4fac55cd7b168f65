#include "ir/linear_algebra.h"

#include <algorithm>

namespace kermes::ir {

std::vector<Type> result_types(Routine routine, const std::vector<Type>& operands) {
  const Type& a = operands.at(0);
  const int64_t batch = a.dims.at(0), rows = a.dims.at(1), columns = a.dims.at(2);
  const int64_t diagonal = std::min(rows, columns);
  const ElementType real = real_type(a.element);
  ElementType number = real;  // Real and complex operands may mix.
  for (const Type& type : operands) {
    if (is_complex(type.element)) number = type.element;
  }
  auto list = [&](ElementType element, int64_t length) {
    return Type{element, {batch, length, 1}};
  };
  switch (routine.name) {
    using enum Routine::Name;
    case Cholesky:
    case CholeskyUpdate:
    case FormQ:
      return {{number, a.dims}};
    case SolveLower:
    case SolveUpper:
    case SolveUnitLower:
    case SolveUnitUpper:
    case SolveTridiagonal:
      return {{number, operands.at(1).dims}};
    case Lu:
      return {a, list(ElementType::I32, diagonal), list(ElementType::I32, rows)};
    case PivotsToPermutation:
      return {list(ElementType::I32, routine.size)};
    case Qr:
      return {a, list(number, diagonal)};
    case PivotedQr:
      return {a, list(number, diagonal), list(ElementType::I32, columns)};
    case Hessenberg:
      return {a, list(number, rows - 1)};
    case MultiplyByQ:
    case MultiplyByAdjointOfQ:
      return {{number, operands.at(2).dims}};
    case Eigh:
      return {a, list(real, rows)};
    case SingularValues:
      return {list(real, columns)};
    case Svd:
      return {list(real, columns),
              {number, {batch, rows, routine.size}},
              {number, {batch, columns, columns}}};
  }
  return {};
}

Values linear_algebra(Builder& b, Routine routine, const Values& operands) {
  return b
      .add({Opcode::LinearAlgebra, operands, result_types(routine, types_of(operands)), routine})
      .results();
}

}  // namespace kermes::ir
