// The interpreter's own numbering of registers, the same for every family.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace kermes::sim::isa {

inline constexpr uint32_t kFlatScratch = 102;
inline constexpr uint32_t kVcc = 106;
inline constexpr uint32_t kTtmp = 108;
inline constexpr uint32_t kM0 = 124;
inline constexpr uint32_t kExec = 126;
inline constexpr uint32_t kNull = 128;  // a pair that takes writes and is never read
inline constexpr uint32_t kScc = 130;   // 0 or 1, and the register after it is always 0
inline constexpr uint32_t kScalarRegisters = 132;

inline constexpr uint32_t kFirstAgpr = 256;
inline constexpr uint32_t kVectorRegisters = 512;

inline constexpr uint32_t kMaxLanes = 64;

// What fresh registers and memory hold: a NaN as f16, bf16, f32 and f64, and a wild address.
inline constexpr uint32_t kPoison = 0x7ffd7ffd;

// One vector register.
struct alignas(64) Row : std::array<uint32_t, kMaxLanes> {};

// Marks a function whose loops over lanes deserve a second version, for processors with AVX2.
#define KERMES_LANE_LOOPS [[gnu::target_clones("avx2", "default")]]

template <typename Body>
[[gnu::always_inline]] inline void for_each_lane(uint64_t lanes, Body body) {
  while (lanes != 0) {
    const size_t first = std::countr_zero(lanes);
    const size_t end = first + std::countr_one(lanes >> first);
    for (size_t lane = first; lane < end; ++lane) body(lane);
    lanes &= lanes + (uint64_t{1} << first);
  }
}

// Visits lanes 0 to count, a multiple of 32, in a form that the compiler vectorises. The body of
// one lane must not depend on that of another.
template <typename Body>
[[gnu::always_inline]] inline void for_all_lanes(uint32_t count, Body body) {
  for (size_t first = 0; first < count; first += 32) {
#pragma GCC ivdep
#pragma GCC unroll 4
    for (size_t lane = 0; lane < 32; ++lane) body(first + lane);
  }
}

}  // namespace kermes::sim::isa
