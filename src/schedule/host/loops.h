// The loops that host schedules are made of: shares of work for threads, and runs of vectors.
#pragma once

#include "kernel/hardware.h"
#include "schedule/analysis.h"

namespace kermes::schedule::host {

// The loops of one fusion, being written.
struct Context {
  Context(kernel::Builder& b, const plan::Fusion& fusion, const Arguments& arguments,
          const kernel::Cpu& cpu);

  const plan::Fusion& fusion;
  const kernel::Cpu& cpu;
  kernel::Builder& b;
  Elements elements;
  int lanes;  // Of one vector register, for the widest float that it keeps or else for 32 bits.
  // For element-wise work: several registers', if each step of one would wait for the last.
  int interleaved_lanes;
};

// One of the equal parts that [0, total) is cut into. The last may be shorter.
struct Part {
  Index number;
  int64_t size = 0, total = 0;

  static Part whole(int64_t total) { return {0, total, total}; }
  Index begin() const { return number * size; }
};

using Body = std::function<void(const Index&)>;

// How many pieces of `step` elements the part holds: only whole ones, or a last short one too.
Index whole_steps(kernel::Builder& b, const Part& part, int64_t step);
Index all_steps(kernel::Builder& b, const Part& part, int64_t step);

// Runs of `step` elements, which divides the part's size unless it is the only part, and then one
// shorter run for what is left. `body` gets the first index and the length.
void for_runs(kernel::Builder& b, const Part& part, int step,
              const std::function<void(const Index&, int)>& body);
// The same, where `body` gets a vector of indices.
void for_vectors(kernel::Builder& b, const Part& part, int lanes, const Body& body);
void for_each(kernel::Builder& b, const Part& part, const Body& body);

// For an axis that is made of runs, such as the rows of an image, which no vector may straddle.
// The part may begin and end within a run.
void for_vectors_in_runs(kernel::Builder& b, const Part& part, int64_t run, int lanes,
                         const Body& body);
// The same for copying: `body` gets the first index of a vector that always has `lanes`, which a
// run must hold. So vectors may overlap, and reach up to `lanes - 1` beyond either end of the part.
// A run of up to `unroll` vectors has no loop.
void cover_runs(kernel::Builder& b, const Part& part, int64_t run, int lanes, const Body& body,
                int unroll = 4);

// `index` forced into [least, most].
Index clamped(kernel::Builder& b, const Index& index, int64_t least, int64_t most);

// Nested loops; `body` gets the row-major offset.
void for_nest(kernel::Builder& b, const Dims& sizes, const Body& body);

// `x` followed by zeros, in `lanes`.
kernel::Value widened(kernel::Builder& b, kernel::Value x, int lanes);

// Of a square of vectors, whose side is a power of two.
void transpose(kernel::Builder& b, kernel::Values& rows);

// How many groups are worth waking threads for, given the work in vector instructions.
int64_t useful_groups(const kernel::Cpu& cpu, int64_t work);

// Shares [0, count) out among at most `groups` groups, in contiguous ranges.
void parallel_for(kernel::Builder& b, int64_t count, int64_t groups, const Body& body);

}  // namespace kermes::schedule::host
