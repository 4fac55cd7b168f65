// An analytical model of a kernel's time on a card. See docs/performance.md for how far it holds.
#pragma once

#include "ir/type.h"
#include "kernel/hardware.h"

namespace kermes::cost {

// What a kernel asks of a card. Every workgroup is taken to do the same.
struct Work {
  int64_t groups = 1;
  int threads = 1;
  int64_t shared_bytes = 0;
  // These three are for one workgroup.
  double arithmetic_cycles = 0;  // Of its compute unit, at the peak rate.
  double fetched_bytes = 0;      // That it loads and stores, whichever cache serves them.
  double waits = 0;              // For memory, one after another: as a rule, the trips of a loop.
  double memory_bytes = 0;       // Of the whole kernel, if a cache serves all that is read again.
  double cached_bytes = 0;  // Of those, what earlier kernels have left in the last-level cache.
  double host_bytes = 0;    // And what is offloaded to the host's memory.
};

// The vendor's figure for one compute unit, or a guess where there is none.
double operations_per_cycle(const kernel::Gpu& gpu, ir::ElementType operand);

// How many of its workgroups a compute unit holds at once. 0 registers means that they are unknown.
int resident_groups(const Work& work, const kernel::Gpu& gpu, int registers_per_thread = 0);

// Whether an array is still in the last-level cache after so many bytes, its own included.
inline bool stays_cached(double bytes, const kernel::Gpu& gpu) {
  return bytes <= 0x1p20 * gpu.cache_mib;
}

// The time that each would take if nothing else were in its way, in seconds.
struct Estimate {
  double launch, arithmetic, fetching, waiting, memory;

  double seconds() const;
  std::string_view limit() const;  // The name of the longest.
};

Estimate estimate(const Work& work, const kernel::Gpu& gpu);

// Of an element-wise kernel that fills the card and finds nothing in the cache. `instructions` are
// simple ones, over all the elements.
double loop_seconds(double bytes, double instructions, const kernel::Gpu& gpu);

}  // namespace kermes::cost
