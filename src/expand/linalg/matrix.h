// What the factorisations have in common: small pieces of matrix arithmetic, and how a large
// matrix is cut into blocks.
#pragma once

#include "expand/linalg/control.h"

namespace kermes::expand::linalg {

// The most columns that one workgroup eliminates. The rest of the work is matrix products.
// Each of its steps reads the block to make one new row, which is far cheaper than changing it all.
inline constexpr int64_t kBlock = 64;

// A run of equal blocks, which is one loop. Shapes are static, so each of its steps works on all
// that any of them needs: more stages waste less arithmetic, but take more kernels.
struct Stage {
  int64_t begin = 0, end = 0, block = 0;

  // Calls `body` with each block's offset from `begin`.
  void for_blocks(const Variables& carried, const std::function<void(Array)>& body) const;
};
std::vector<Stage> stages(int64_t size, int64_t block = kBlock);

double epsilon(Array x);
double smallest_normal(Array x);

inline Array adjoint(Array x) { return conj(x).transposed(); }
inline Array flipped(Array x) { return x.reversed(kRows).reversed(kColumns); }
Array identity_like(Array x);
Array row_numbers(Array x);  // A column for each matrix.
Array diagonal(Array x);     // As a column.
Array upper_triangle(Array x);
Array trailing(Array x, int64_t first);  // From that row and column on.
Array swap_rows(Array x, Array i, Array j);
Array nan_unless(Array condition, Array x);

Array squared(Array x);    // Of the absolute value.
Array magnitude(Array x);  // |real| + |imag|, by which LAPACK chooses pivots.
// A power of two near the largest element, to divide by before squaring.
Array scale_of(Array x, std::initializer_list<Axis> axes = {kRows, kColumns});
Array norm(Array x, Axis axis);

// Of a column. The first of equals wins, and so does a NaN.
Array argmax(Array x);
// The row that each entry of a column would have in ascending order. Equals keep their order.
Array ranks(Array x);
// The row numbers that sort a column in ascending order.
Array argsort(Array x);

}  // namespace kermes::expand::linalg
