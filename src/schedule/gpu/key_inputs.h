// Arrays with a number for each key and none for each query, such as a padding bias, or the rows'
// statistics in the keys' gradient. Every lane needs many of a block's, so they are fetched once,
// ahead of their use, and pass through shared memory as the keys do.
#pragma once

#include "schedule/gpu/attention_tiling.h"
#include "schedule/gpu/context.h"

namespace kermes::schedule::gpu {

class KeyInputs {
 public:
  KeyInputs(Context& c, const AttentionOperands& a, const AttentionTiling& t, Index batch,
            Index thread);

  // As a Panel's.
  void fetch(const Span& keys);
  void store_to_shared(const Span& keys);

  // The fusion's elements, among which these inputs are those of a vector of the block's keys.
  Elements& beside(const Index& first_key, int lanes);

 private:
  Indices place(const Span& keys, int turn) const;

  Context& c_;
  const ir::Values inputs_;
  // Every thread fills a slot, though only the first are read. LLVM would sink the loads into a
  // branch, and wait for them there.
  const int keys_, threads_, slots_;
  const Index batch_, thread_;
  kernel::ArrayRef shared_;
  Elements bound_;
};

}  // namespace kermes::schedule::gpu
