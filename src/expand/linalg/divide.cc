// Bands and values are F64 throughout, for its range: see secular.h. That is quadratic work. The
// vectors, whose products are the cubic work, have the caller's type.
#include "expand/linalg/divide.h"

#include "expand/linalg/matrix.h"
#include "expand/linalg/secular.h"

namespace kermes::expand::linalg {
namespace {

using ir::ElementType;

// Above the spectrum of any bands whose entries are below 2, and of any part of them.
constexpr double kCeiling = 8;

struct Scaled {
  explicit Scaled(const Bands& given) {
    Array diagonal = given.diagonal.convert(ElementType::F64);
    Array above = given.above.convert(ElementType::F64);
    scale = scale_of(max(abs(diagonal), abs(above)));
    bands = {diagonal / scale, above / scale};
  }

  Bands bands;
  Array scale;
};

Array entry(Array column, int64_t i) { return column.slice(kRows, i, i + 1); }

// An odd size gains a first row and column, coupled to nothing, whose value is the largest.
Bands with_spare(const Bands& bands, double value) {
  Array zero = bands.diagonal.zeros(1, 1), above = concatenate({zero, bands.above}, kRows);
  return {concatenate({zero + value, bands.diagonal}, kRows),
          select(above.positions(kRows) > 1, above, 0)};
}
Array without_last(Array values) { return values.slice(kRows, 0, values.height() - 1); }
Array without_spare(Array vectors) {
  return vectors.slice(kRows, 1, vectors.height()).slice(kColumns, 0, vectors.width() - 1);
}

// The upper and the lower half of each matrix, as two matrices.
Array halved(Array x) { return x.reshape({2 * x.dims()[0], x.height() / 2, x.width()}); }
Bands halved(const Bands& bands) { return {halved(bands.diagonal), halved(bands.above)}; }
Array stacked(Array x) { return x.reshape({x.dims()[0] / 2, 2 * x.height(), x.width()}); }

// The last row of the upper half's vectors and then the first of the lower's, each times a factor.
Array at_the_seam(Array vectors, Array upper, Array lower) {
  int64_t half = vectors.height();
  Array rows = stacked(vectors).slice(kRows, half - 1, half + 1).convert(ElementType::F64);
  rows = rows * select(rows.positions(kRows) == 0, upper, lower);
  return rows.reshape({rows.dims()[0], 1, 2 * half});
}

Array signs_of(Array z) { return select(z < 0, z.like(-1), 1); }
Array places_of(Array column) { return ranks(column).convert(ElementType::F64).transposed(); }

// Most entries of a large problem's vectors are tiny, and denormal products would be slow.
Array flushed(Array x, ElementType type) {
  return select(abs(x) > epsilon(x.like(0).convert(type)) * 0x1p-16, x, 0).convert(type);
}

Array unit_rows(Array x, ElementType type) {
  return flushed(x * (1 / sqrt(sum(squared(x), kColumns))), type);
}

// The whole's vectors, from the halves' and from rows that say how to mix those.
Array mixed(Array vectors, Array rows) {
  return stacked(flushed(matmul(vectors, halved(rows.transposed())), vectors.element()));
}

Array ones(const Bands& bands, ElementType type) {
  return identity_like(bands.diagonal.zeros(1, 1, type));
}

// The matrix is its two halves plus a term of rank one, which the diagonal has already given up.
Eigh eigh_of_torn(const Bands& bands, ElementType type, double ceiling) {
  int64_t n = bands.diagonal.height();
  if (n == 1) return {ones(bands, type), bands.diagonal};
  if (n % 2 == 1) {
    auto [vectors, values] = eigh_of_torn(with_spare(bands, ceiling), type, ceiling + 1);
    return {without_spare(vectors), without_last(values)};
  }
  Eigh halves = eigh_of_torn(halved(bands), type, ceiling);
  Array coupling = entry(bands.above, n / 2), root = sqrt(abs(coupling));
  Array z = away_from_zero(at_the_seam(halves.vectors, root, root * signs_of(coupling)));
  Array poles = stacked(halves.values);
  Roots roots = solve({{poles.transposed(), places_of(poles)}, z, signs_of(z), n, false});
  return {mixed(halves.vectors, unit_rows(roots.vectors, type)), roots.values};
}

// Of the matrix with its last row made zero. The values ascend, and the first is that row's zero.
//
// The row above the seam is the one that the upper half leaves out. In the halves' bases it is z,
// and the rest of the matrix is diagonal. One mixture of their two null vectors is still null, and
// the other is the pole at zero.
Svd svd_without_last_row(const Bands& bands, ElementType type, double ceiling) {
  int64_t n = bands.diagonal.height(), half = n / 2;
  if (n == 1) return {bands.diagonal.zeros(1, 1), ones(bands, type), ones(bands, type)};
  if (n % 2 == 1) {
    auto [values, u, v] = svd_without_last_row(with_spare(bands, ceiling), type, ceiling + 1);
    return {without_last(values), without_spare(u), without_spare(v)};
  }
  Svd halves = svd_without_last_row(halved(bands), type, ceiling);
  Array z = at_the_seam(halves.v, entry(bands.diagonal, half - 1), entry(bands.above, half));
  Array is_upper_null = z.positions(kColumns) == 0, is_lower_null = z.positions(kColumns) == half;
  Array is_null = is_upper_null | is_lower_null;
  z = select(is_lower_null, z, away_from_zero(z));
  Array upper = z.slice(kColumns, 0, 1), lower = z.slice(kColumns, half, half + 1);
  Array length = sqrt(squared(upper) + squared(lower));

  Array values = stacked(halves.values);
  Pole poles{values.transposed(), max(places_of(select(~is_null.transposed(), values, -1)) - 1, 0)};
  Roots roots = solve({poles, z, select(is_null, z / length, signs_of(z)), n - 1, true});

  Array right = roots.vectors, left = select(~is_upper_null, right * poles.nudged(), -1);
  Array right_null = select(is_upper_null, -lower, select(is_lower_null, upper, 0)) / length;
  Array left_null = select(is_lower_null, z.like(1), 0).broadcast(z.dims());
  auto after = [&](Array null, Array rows) {
    return concatenate({flushed(null, type), unit_rows(rows, type)}, kRows);
  };
  return {concatenate({z.zeros(1, 1), roots.values}, kRows),
          mixed(halves.u, after(left_null, left)), mixed(halves.v, after(right_null, right))};
}

}  // namespace

Eigh tridiagonal_eigh(const Bands& given) {
  ElementType type = given.diagonal.element();
  auto [bands, scale] = Scaled(given);
  int64_t n = bands.diagonal.height();
  Array below = bands.above.slice(kRows, 1, n).padded(n, 1);
  bands.diagonal = bands.diagonal - abs(bands.above) - abs(below);
  auto [vectors, values] = eigh_of_torn(bands, type, kCeiling);
  return {vectors, (values * scale).convert(type)};
}

// With a further row and column of zeros, whose vectors come first and mix with no others.
Svd bidiagonal_svd(const Bands& given) {
  ElementType type = given.diagonal.element();
  auto [bands, scale] = Scaled(given);
  int64_t n = bands.diagonal.height();
  auto [values, u, v] = svd_without_last_row(
      {bands.diagonal.padded(n + 1, 1), bands.above.padded(n + 1, 1)}, type, kCeiling);
  auto wanted = [&](Array x) { return x.slice(kColumns, 1, n + 1).reversed(kColumns); };
  return {(wanted(values.transposed()).transposed() * scale).convert(type), wanted(without_last(u)),
          wanted(without_last(v))};
}

}  // namespace kermes::expand::linalg
