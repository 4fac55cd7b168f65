// The eigenproblem of a diagonal matrix plus z z^T, whose eigenvalues are the roots of the secular
// function 1 + sum(z_i^2 / (pole_i - x)). Every array is a batch of F64 matrices, and no entry
// should be much above 1.
//
// LAPACK first removes equal poles and zero weights, which leaves a size that depends on the data.
// Here they are moved apart, and away from zero, by far less than a rounding. Differences are
// formed part by part, so even those gaps have full precision. That is all that Gu and Eisenstat's
// vectors need to be orthogonal.
#pragma once

#include "expand/linalg/array.h"

namespace kermes::expand::linalg {

inline constexpr double kNudge = 0x1p-80;

// A number as value + place * kNudge.
struct Pole {
  Array value, place;

  Array nudged() const { return value + place * kNudge; }
};

inline Array away_from_zero(Array z) { return select(abs(z) >= kNudge, z, kNudge); }

struct Secular {
  // Rows. Places number the poles from 0 in ascending order. Entries that share a place are one
  // pole, whose weight they make up between them. No pole's weight is below kNudge squared.
  Pole poles;
  Array z;
  Array signs;  // Of z; for entries that share a place, their part of z, normalised.

  int64_t places;
  bool is_squared;  // The matrix has the squares of the poles, and the square roots are wanted.
};

struct Roots {
  Array values;   // An ascending column.
  Array vectors;  // In rows, and not normalised.
};

Roots solve(const Secular& problem);

}  // namespace kermes::expand::linalg
