#include "expand/linalg/lapack.h"

#include "ir/complex.h"
#include "ir/term.h"

namespace kermes::expand::linalg {

using namespace ir;
using enum Routine::Name;

namespace {

// Up to these sizes one kernel does a matrix sooner, and a loop around it can be resident too.
constexpr int64_t kMaxOwnElements = 64 * 64, kMaxOwnEigh = 8, kMaxOwnSvd = 16;
// The library counts in 32 bits, and a decomposition's workspace is three squares.
constexpr int64_t kMaxElements = int64_t{1} << 29;

Dims swapped() { return {0, 2, 1}; }

// A batch of matrices, as the array that it is a view of.
struct Source {
  explicit Source(Value x) : array(x) {
    auto matrix_of = [](Value y) { return Dims(y.dims().end() - 2, y.dims().end()); };
    while (array.is(Opcode::Reshape) || array.is(Opcode::Transpose)) {
      Value viewed = array.operand(0);
      int64_t rank = viewed.rank();
      if (array.is(Opcode::Reshape)) {
        if (rank < 2 || matrix_of(viewed) != matrix_of(array)) return;
      } else {
        if (array.op->get<Permutation>().order !=
            joined(sequence(0, rank - 2), {rank - 1, rank - 2}))
          return;
        is_by_columns = !is_by_columns;
      }
      array = viewed;
    }
  }

  Value array;
  bool is_by_columns = false;
};

Type stored_type(const Type& type, bool by_rows) {
  Dims dims = by_rows ? type.dims : pick(type.dims, swapped());
  if (is_complex(type.element)) dims.push_back(2);
  return {real_type(type.element), dims};
}

Value store(Builder& b, Value x, bool by_rows) {
  Source source(x);
  Term stored(b,
              b.reshape(source.array, source.is_by_columns ? pick(x.dims(), swapped()) : x.dims()));
  if (source.is_by_columns == by_rows) stored = {b, b.transpose(stored, swapped())};
  return is_complex(x.element()) ? stack(real(stored), imag(stored), 3) : stored;
}

Value load(Builder& b, Value stored, bool by_rows) {
  if (stored.rank() > 3) stored = complex(unstack({b, stored}, 3, 0), unstack({b, stored}, 3, 1));
  return by_rows ? stored : b.transpose(stored, swapped());
}

bool is_solve(Routine::Name name) {
  return name == SolveLower || name == SolveUpper || name == SolveUnitLower ||
         name == SolveUnitUpper;
}

}  // namespace

bool suits_lapack(const Op& op) {
  const Type& a = op.operands[0].type();
  for (Value x : op.operands) {
    if (x.element() != a.element) return false;
  }
  for (const Type& type : joined(types_of(op.operands), op.types)) {
    if (type.dims[1] * type.dims[2] > kMaxElements) return false;
  }
  bool is_large = a.dims[1] * a.dims[2] > kMaxOwnElements;
  switch (op.get<Routine>().name) {
    case CholeskyUpdate:
    case SolveTridiagonal:
    case PivotsToPermutation:
      return false;
    case Eigh:
      return a.dims[2] > kMaxOwnEigh;
    case SingularValues:
    case Svd:
      return is_large || a.dims[2] > kMaxOwnSvd;
    default:
      return is_large;
  }
}

Values call_lapack(Builder& b, const Op& op) {
  LapackCall call{op.get<Routine>()};
  if (is_solve(call.routine.name)) {
    call.triangle_by_rows = !Source(op.operands[0]).is_by_columns;
    call.sides_by_rows = !Source(op.operands[1]).is_by_columns;
  }
  Op stored{Opcode::Lapack, {}, {}, call};
  for (Value x : op.operands) {
    bool by_rows = stored.operands.empty() ? call.triangle_by_rows : call.sides_by_rows;
    stored.operands.push_back(store(b, x, by_rows));
  }
  for (const Type& type : op.types) stored.types.push_back(stored_type(type, call.sides_by_rows));
  Values results = b.add(std::move(stored)).results();
  for (Value& x : results) x = load(b, x, call.sides_by_rows);
  return results;
}

}  // namespace kermes::expand::linalg
