// How the elements of a block, whose sizes are powers of two, are dealt out to a workgroup. Each
// bit of a row-major offset is a bit of a thread's number, or of a position in that thread's
// registers. So a reshape changes nothing, and a transpose, a broadcast or a reduction only renames
// bits.
#pragma once

#include "ir/index.h"

namespace kermes::schedule::gpu::block {

// Bits of an offset, each given by its value.
using Steps = ir::Dims;

// Those of some dimensions, from the lowest of the last.
Steps steps_of(const ir::Dims& dims, const ir::Dims& chosen);
Steps steps_of(const ir::Dims& dims);
Steps without(Steps steps, const Steps& unwanted);
Steps first_of(Steps steps, size_t count);

// The sum of the steps for the bits that are set in `number`.
int64_t offset_of(const Steps& steps, int64_t number);

// Pairs the bits of one block's offsets with those of another's. Any other bit becomes 0.
struct Renaming {
  int64_t operator()(int64_t step) const;
  Steps operator()(Steps steps) const;
  Renaming inverse() const { return {to, from}; }

  Steps from, to;
};

struct Layout {
  // Neighbouring threads take neighbouring vectors, if `order` has the steps as memory does.
  // Before they do, each thread takes those of `own` that it has room for.
  static Layout coalesced(const Steps& order, int threads, int element_bytes,
                          const Steps& own = {});

  int size() const { return 1 << elements.size(); }
  ir::Index origin(const ir::Index& thread) const;
  Layout renamed(const Renaming& renaming) const;
  bool operator==(const Layout&) const = default;

  Steps threads;  // Those that differ in a bit whose step is 0 hold copies.
  Steps elements;
};

}  // namespace kermes::schedule::gpu::block
