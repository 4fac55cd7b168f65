#include "schedule/gpu/tile/accumulators.h"

namespace kermes::schedule::gpu {

using kernel::Value;
using kernel::Values;

Accumulators::Accumulators(kernel::Builder& b, const Tiling& t, const Index& thread)
    : b_(b),
      t_(t),
      wave_(thread / t.wave_size()),
      lane_(thread % t.wave_size()),
      variables_(t.rows.fragments()) {
  Value zero = b.constant(t.instruction.sum, 0, t.instruction.sums.elements());
  for (Values& row : variables_) {
    for (int i = 0; i < t.columns.fragments(); ++i) row.push_back(b.variable(zero));
  }
}

// Row by row, so that each left fragment is soon dead, yet no instruction needs the one before.
void Accumulators::add_product(const Fragments& left, const Fragments& right) {
  for (size_t row = 0; row < left.size(); ++row) {
    for (size_t k = 0; k < left[row].size(); ++k) {
      for (size_t column = 0; Value sums : variables_[row]) {
        b_.set(sums, b_.multiply(t_.instruction, left[row][k], right[column++][k], b_.get(sums)));
      }
    }
  }
}

Values Accumulators::variables() const {
  Values all;
  for (const Values& row : variables_) all.insert(all.end(), row.begin(), row.end());
  return all;
}

kernel::Layout::Place Accumulators::place(const Index& row, int column, int element) const {
  auto [i, j] = t_.instruction.sums.place(lane_, element);
  return {t_.rows.position(wave_ / t_.columns.waves, row, i),
          t_.columns.position(wave_ % t_.columns.waves, column, j)};
}

void Accumulators::visit_row(const Values& variables, const Index& row, const Visit& visit) {
  Values fragments;
  for (Value variable : variables) fragments.push_back(b_.get(variable));
  for (int element = 0; element < t_.instruction.sums.elements(); ++element) {
    for (int column = 0; column < t_.columns.fragments(); column += t_.columns.interleave) {
      Values neighbours;
      for (int i = 0; i < t_.columns.interleave; ++i) {
        neighbours.push_back(b_.extract(fragments[column + i], element));
      }
      visit(place(row, column, element), b_.join(neighbours));
    }
  }
}

void Accumulators::drain(bool unrolled, const Visit& visit) {
  if (unrolled) {
    for (int row = 0; const Values& variables : variables_) visit_row(variables, row++, visit);
    return;
  }
  // Registers cannot be indexed, so the loop takes the first row and moves the others up.
  b_.loop(t_.rows.fragments(), [&](const Index& row) {
    visit_row(variables_[0], row, visit);
    for (size_t next = 1; next < variables_.size(); ++next) {
      for (int i = 0; Value sums : variables_[next])
        b_.set(variables_[next - 1][i++], b_.get(sums));
    }
  });
}

}  // namespace kermes::schedule::gpu
