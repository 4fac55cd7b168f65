// Divide and conquer, for the spectra of real matrices with two or three diagonals. The halves of
// every matrix of a batch make one batch, twice as long. Every array is a batch of matrices.
#pragma once

#include "expand/linalg/reduction.h"
#include "expand/linalg/spectral.h"

namespace kermes::expand::linalg {

Eigh tridiagonal_eigh(const Bands& bands);
Svd bidiagonal_svd(const Bands& bands);

}  // namespace kermes::expand::linalg
