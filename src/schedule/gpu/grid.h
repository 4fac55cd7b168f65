// What GPU schedules are made of: a grid of threads, and the ragged edge where the work ends. The
// words are AMD's: a wave is NVIDIA's warp, a workgroup its block, and a compute unit its SM.
#pragma once

#include "kernel/builder.h"
#include "kernel/hardware.h"

namespace kermes::schedule::gpu {

using ir::Index;

inline constexpr int kGroupThreads = 256;  // A wave or two for each SIMD of a compute unit.
inline constexpr int kVectorBytes = 16;    // The most that a thread moves in one instruction.

using Body = std::function<void(const Index&)>;

// The smallest power of two that is at least `n`, but at most `limit`.
int power_of_two(int64_t n, int limit);

// Runs `body` only if 0 <= index < count, with an index that is known to be.
void if_below(kernel::Builder& b, const Index& index, int64_t count, const Body& body);

// The alternative to a branch, for threads that must stay in step with others: those beyond the
// edge repeat the last item, and their result is to be ignored.
struct Clamped {
  Clamped(kernel::Builder& b, const Index& index, int64_t count);

  Index index;
  kernel::Value is_real = nullptr;  // Null for always.
};

using GroupBody = std::function<void(const Index& item, const Index& thread)>;

// One workgroup for each of `count` items. All its threads run `body` together.
void launch_groups(kernel::Builder& b, int64_t count, int threads, const GroupBody& body);

// Workgroups go to a card's chiplets in turn, and each has an L2 cache of its own. This gives each
// chiplet a consecutive share of the tiles.
Index by_chiplet(kernel::Builder& b, const kernel::Gpu& gpu, const Index& group, int64_t groups);

}  // namespace kermes::schedule::gpu
