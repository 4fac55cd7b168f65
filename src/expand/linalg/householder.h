// Factorisations by Householder reflections, stored as LAPACK stores them: Q is the product of
// the I - tau v v^H, and each v lies below the entry that it made, without its leading one.
// Every array is a batch of matrices, and a list is a column.
#pragma once

#include "expand/linalg/array.h"

namespace kermes::expand::linalg {

// The reflection whose adjoint zeroes a column below row `own`, and makes that row's entry real.
struct Reflection {
  Array v, tau;
  Array stored;  // The column afterwards, with v in place of its zeros.
};
Reflection reflection(Array column, Array own);

struct Reflected {
  Array factors;
  Array taus;
};

Reflected qr(Array a);

// Takes the longest remaining column first. Also gives the input's column that each of R's is.
std::pair<Reflected, Array> pivoted_qr(Array a);

// Q^H a Q is zero below the subdiagonal. There must be two rows or more.
Reflected hessenberg(Array a);

enum class Product { Q, AdjointOfQ };

Array multiply(Product by, const Reflected& qr, Array c);

}  // namespace kermes::expand::linalg
