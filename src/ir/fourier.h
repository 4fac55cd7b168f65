// The Fourier op: a transform short enough to be done in cache or in shared memory.
#pragma once

#include "ir/builder.h"

namespace kermes::ir {

inline constexpr int64_t kMaxFourierLength = 512;
inline constexpr int64_t kMaxFourierFactor = 8;  // Its length is a product of such factors.

// The forward transform of [outer, n, inner] along n. Operands and results are a real part and an
// imaginary one. `roots` is [n, 2], the parts of each power of e^(-2 pi i / n).
inline Values fourier(Builder& b, Value re, Value im, Value roots) {
  return b.add({Opcode::Fourier, {re, im, roots}, {re.type(), im.type()}}).results();
}

}  // namespace kermes::ir
