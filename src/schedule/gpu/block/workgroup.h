// What all parts of the block schedule write to.
#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "ir/op.h"
#include "kernel/hardware.h"
#include "schedule/gpu/block/share.h"

namespace kermes::schedule::gpu::block {

// Thrown for a kernel that this schedule cannot write, or that would not fit the registers.
struct Unfit : std::exception {};

// A value is computed in the layout that its reader asks for, so some things are learnt too late to
// act on. The kernel is therefore drafted until a draft finds just what the one before did.
struct Findings {
  // For values that may be held in any layout, such as a loop's carries: the first that was wanted.
  std::unordered_map<ir::Value, Layout> layouts;
  // For a loop's invariant parameters: the layouts in which they are read.
  std::unordered_map<ir::Value, std::vector<Layout>> invariants;
  std::unordered_set<ir::Value> indexed;  // Held values that are read at arbitrary places.
  std::set<int> revisited;                // Written arrays that are also read, or written again.
  std::map<ir::ElementType, int64_t> staged;  // The most elements that change threads at once.
  bool is_crowded = false;  // Some loop reads an invariant again, for want of registers.
  bool operator==(const Findings&) const = default;
};

struct Workgroup {
  Workgroup(kernel::Builder& b, const kernel::Gpu& gpu, ir::Index thread, const Findings& known,
            int64_t budget);

  int threads() const { return static_cast<int>(thread.max()) + 1; }
  // All is unrolled, so the time to compile is bounded by a rough count of instructions.
  void spend(int64_t instructions);
  Layout coalesced(const ir::Type& type) const;

  // Runs `body` in one of each set of threads that hold the same elements.
  void once(const Layout& layout, const std::function<void()>& body);
  // The same, for each vector of neighbours along `order`, with its offsets.
  using Visit = std::function<void(const ir::Index& offset, kernel::Value vector)>;
  void for_vectors(const Share& share, const Steps& order, const Visit& visit);

  kernel::Builder& b;
  const kernel::Gpu& gpu;
  ir::Index thread;
  const Findings& known;
  Findings found;
  std::map<ir::ElementType, kernel::ArrayRef> stages;
  int64_t budget;
  int lasting_registers = 0;  // That the open loops take.
};

}  // namespace kermes::schedule::gpu::block
