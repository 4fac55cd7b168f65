// One thread's share of a block, in registers.
#pragma once

#include "kernel/builder.h"
#include "schedule/gpu/block/layout.h"

namespace kermes::schedule::gpu::block {

// Gives the elements that lie at `offset` from the thread's origin, and at each sum of `steps`
// more.
using VectorAt = std::function<kernel::Value(int64_t offset, const Steps& steps)>;

struct Share {
  // From vectors along the first `bits` of the layout's elements. A scalar stands for equal lanes.
  static Share of(kernel::Builder& b, const Layout& layout, size_t bits, const VectorAt& vector_at);
  static Share of(kernel::Builder& b, const Layout& layout, const VectorAt& vector_at);

  // A VectorAt. It is the same along any step that is not one of the thread's own.
  kernel::Value vector(kernel::Builder& b, int64_t offset, const Steps& steps) const;
  // `wanted` deals the block to the same threads.
  Share arranged(kernel::Builder& b, const Layout& wanted) const;
  Share renamed(const Renaming& renaming) const { return {layout.renamed(renaming), vectors}; }
  Share changed(const std::function<kernel::Value(kernel::Value)>& change) const;

  ir::ElementType element() const { return vectors[0]->type.element; }

  Layout layout;
  kernel::Values vectors;  // Short ones, in the order of the layout's elements.
};

// The same, with those elements first that make the longest vector of memory, and how many they
// are. `order` has the steps as memory does.
std::pair<Layout, size_t> in_vectors(Layout layout, const Steps& order, int element_bytes);

}  // namespace kermes::schedule::gpu::block
