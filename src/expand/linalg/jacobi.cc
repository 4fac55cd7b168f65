#include "expand/linalg/jacobi.h"

#include <cmath>

#include "expand/linalg/matrix.h"

namespace kermes::expand::linalg {
namespace {

using ir::Opcode;

// Most matrices take about 10. In f64, one that is graded over 2^460 can take more than 40.
constexpr int64_t kMaxSweeps = 200;

// In step s of a sweep, rows pair up if their numbers add up to s modulo n. So n steps meet every
// pair once, and converge as a sweep by rows does. A row that is its own partner rests.
Array partners(Array x, Array step) {
  Array partner = step - x.positions(kRows);
  return select(partner < 0, partner + x.height(), partner);
}

// For every pair of rows at once, the rotation that makes a Hermitian 2 x 2 matrix diagonal. Each
// row gives its own diagonal entry and the entry that couples it to its partner.
class Rotation {
 public:
  Rotation(Array partner, Array own, Array coupling, Array is_wanted) : partner_(partner) {
    Array row = partner.positions(kRows), size = abs(coupling);
    Array gap = (own.take(kRows, partner) - own) / (2 * size);
    // Between rows far apart in length the square overflows, and they must still turn.
    Array slope = 1 / (abs(gap) + min(sqrt(1 + gap * gap), 1 + abs(gap)));
    slope = select((gap > 0) | ((gap == 0) & (row < partner)), slope, -slope);
    is_wanted = is_wanted & (row != partner);
    slope = select(is_wanted, slope, 0);
    Array cosine = 1 / sqrt(1 + slope * slope);
    sine_ = select(is_wanted, coupling / size, 0) * (slope * cosine);
    versine_ = squared(slope * cosine) / (1 + cosine);
    diagonal_ = own - slope * size;
  }

  // Written as a change to x, so that a small rotation makes a small error.
  Array of_rows(Array x) const { return x - (versine_ * x + sine_ * x.take(kRows, partner_)); }
  Array of_columns(Array x) const {
    Array partner = x.take(kColumns, partner_.transposed());
    return x - (versine_.transposed() * x + adjoint(sine_) * partner);
  }
  Array diagonal() const { return diagonal_; }

 private:
  Array partner_, sine_, versine_, diagonal_;
};

// Whether an entry matters beside the diagonal entries of its row and its column.
Array stands_out(Array entry, Array own, Array other, double roundings) {
  Array least = roundings * epsilon(entry) * sqrt(abs(own)) * sqrt(abs(other));
  return abs(entry) > max(least, smallest_normal(entry));
}

// Rounding makes the two entries of a pair differ, and both rows must turn by one angle.
Array agreed(Array entry, Array partner) {
  return (entry + conj(entry.take(kRows, partner))) * real(entry).like(0.5);
}

void sweep(Array& a, Array& w) {
  Array row = a.positions(kRows), column = a.positions(kColumns);
  loop(a.height(), {&a, &w}, [&](Array step) {
    Array partner = partners(a, step), own = real(diagonal(a));
    Array coupling = agreed(a.take(kColumns, partner), partner);
    Rotation rotation(partner, own, coupling,
                      stands_out(coupling, own, own.take(kRows, partner), 0.5));
    a = select(row == column, rotation.diagonal(),
               select(column != partner, rotation.of_columns(rotation.of_rows(a)), 0));
    w = rotation.of_rows(w);
  });
}

// Whether two rows of n entries are further from orthogonal than rounding explains, going by their
// inner products. Rows so short that those underflow have no direction.
Array are_oblique(Array coupling, Array own, Array other, int64_t n) {
  double least = smallest_normal(own) / epsilon(own);
  return (own > least) & (other > least) & stands_out(coupling, own, other, std::sqrt(4 * n));
}

}  // namespace

Array diagonalise(Array& a, Array& w) {
  Array converged;
  for_each_matrix({&a}, {&a, &w, &converged}, [&] {
    w = identity_like(a);
    Array allowed = squared(a).reduce(Opcode::Add) * std::pow(epsilon(a) / 2, 2);
    auto is_diagonal = [&] {
      Array outside = select(a.positions(kRows) != a.positions(kColumns), squared(a), 0);
      return ~(outside.reduce(Opcode::Add) > allowed);
    };
    converged = loop_until(is_diagonal(), kMaxSweeps, {&a, &w}, [&] {
      sweep(a, w);
      return is_diagonal();
    });
  });
  return converged;
}

Array orthogonalise(Array& x) {
  int64_t n = x.height();
  Array converged;
  for_each_matrix({&x}, {&x, &converged}, [&] {
    converged = loop_until(x.zeros(1, 1, ir::ElementType::Bool), kMaxSweeps, {&x}, [&] {
      Array was_oblique = x.zeros(n, 1, ir::ElementType::Bool);
      loop(n, {&x, &was_oblique}, [&](Array step) {
        Array partner = partners(x, step), rows = x.slice(kColumns, 0, n);
        Array own = sum(squared(rows), kColumns), other = own.take(kRows, partner);
        Array coupling = agreed(sum(rows * conj(rows.take(kRows, partner)), kColumns), partner);
        Array is_pair = partner != x.positions(kRows);
        was_oblique = was_oblique | (is_pair & are_oblique(coupling, own, other, n));
        x = Rotation(partner, own, coupling, stands_out(coupling, own, other, 0.5)).of_rows(x);
      });
      return ~was_oblique.reduce(Opcode::Or);
    });
  });
  return converged;
}

}  // namespace kermes::expand::linalg
