#include "expand/linalg/reduction.h"

#include "expand/linalg/matrix.h"
#include "support/arithmetic.h"

namespace kermes::expand::linalg {
namespace {

// The steps between two updates of the matrix. Each step pays for all that is deferred.
constexpr int64_t kSteps = 16;
constexpr int64_t kParts = 8;
static_assert(kSteps % kParts == 0);

// A matrix less some outer products, which are kept apart until there are enough of them for one
// matrix product. So a step only reads the matrix. Each step defers two.
class Deferred {
 public:
  explicit Deferred(Array a) : a_(a), columns_(a.zeros(2 * kSteps, a.height())), rows_(columns_) {}

  Variables variables() { return {&columns_, &rows_}; }

  Array row(Array j) const { return a_.rows(j) - sum(rows_ * columns_.columns(j), kRows); }
  Array column(Array j) const {
    return a_.columns(j) - sum(columns_ * rows_.columns(j), kRows).transposed();
  }
  Array times(Array column) const {
    Array v = column.transposed(), owed = sum(columns_ * sum(rows_ * v, kColumns), kRows);
    return sum(a_ * v, kColumns) - owed.transposed();
  }
  // The row times the matrix. Down columns a sum is serial, so it is cut up to keep its error low.
  Array under(Array row) const {
    int64_t batch = a_.dims()[0], n = a_.height();
    Array parts = sum((a_ * row.transposed()).reshape({batch, kParts, n / kParts, n}), kRows);
    Array owed = sum(rows_ * sum(columns_ * row, kColumns), kRows);
    return sum(parts.reshape({batch, kParts, n}), kRows) - owed;
  }

  void subtract(Array slot, Array column, Array row) {
    columns_ = columns_.with_rows(slot, column.transposed());
    rows_ = rows_.with_rows(slot, row);
  }
  Array settled() const { return a_ - matmul(columns_.transposed(), rows_); }

 private:
  Array a_, columns_, rows_;
};

struct Step {
  int64_t begin;  // The rows and columns that its matrix has lost.
  Array j;        // The column to eliminate, among those that are left.
  Array slot;     // The first of its two.
};

// Zeros fill the last block of steps. They need no reflection, and none touches them.
int64_t padded_size(Array a) { return round_up(a.height(), kSteps); }

void for_steps(Array a, const Variables& carried,
               const std::function<void(Deferred&, const Step&)>& body) {
  int64_t n = padded_size(a);
  a = a.padded(n, n);
  for (const Stage& stage : stages(n, kSteps)) {
    stage.for_blocks(ir::joined({&a}, carried), [&](Array first) {
      Deferred deferred(a);
      loop(kSteps, ir::joined(deferred.variables(), carried),
           [&](Array i) { body(deferred, {stage.begin, first + i, i * 2}); });
      a = deferred.settled();
    });
    a = trailing(a, stage.end - stage.begin);
  }
}

// Finds reflections and keeps them, each in the row where its vector has its one.
class Record {
 public:
  explicit Record(Array a)
      : n_(a.height()),
        stored_(a.zeros(padded_size(a) + 1, padded_size(a))),
        taus_(a.zeros(stored_.height(), 1)) {}

  Variables variables() { return {&stored_, &taus_}; }

  Reflection reflect(Array column, Array own, int64_t begin) {
    Reflection h = reflection(column, own);
    stored_ = stored_.with(h.stored.transposed(), own + begin, own.index(begin));
    taus_ = taus_.with_rows(own + begin, h.tau);
    return h;
  }

  Reflected product() const { return {square(0).transposed(), taus_.slice(kRows, 0, n_)}; }
  // What the reflected columns had in their vectors' first rows, or so many rows before.
  Array entries(int64_t before = 0) const { return real(diagonal(square(before))); }

 private:
  Array square(int64_t top) const {
    return stored_.slice(kRows, top, top + n_).slice(kColumns, 0, n_);
  }

  int64_t n_;
  Array stored_, taus_;
};

}  // namespace

// H^H a H is a - v w^H - w v^H.
Tridiagonal tridiagonalise(Array a) {
  Record q(a);
  for_steps(a, q.variables(), [&](Deferred& rest, const Step& step) {
    Reflection h = q.reflect(adjoint(rest.row(step.j)), step.j + 1, step.begin);
    Array w = h.tau * rest.times(h.v);
    w = w - h.v * (real(h.tau * sum(conj(w) * h.v, kRows)) * 0.5);
    rest.subtract(step.slot, h.v, adjoint(w));
    rest.subtract(step.slot + 1, w, adjoint(h.v));
  });
  return {{q.entries(1), q.entries()}, q.product()};
}

Bidiagonal bidiagonalise(Array a) {
  Record q(a), p(a);
  for_steps(a, ir::joined(q.variables(), p.variables()), [&](Deferred& rest, const Step& step) {
    Reflection left = q.reflect(rest.column(step.j), step.j, step.begin);
    rest.subtract(step.slot, left.v, conj(left.tau) * rest.under(adjoint(left.v)));
    Reflection right = p.reflect(adjoint(rest.row(step.j)), step.j + 1, step.begin);
    rest.subtract(step.slot + 1, right.tau * rest.times(right.v), adjoint(right.v));
  });
  return {{q.entries(), p.entries()}, q.product(), p.product()};
}

}  // namespace kermes::expand::linalg
