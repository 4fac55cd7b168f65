// Prints what all this machine's cores can do: f32 multiply-adds as FLOP/s, then copying as bytes
// read plus written each second. bench/limits.py compiles it for the processor at hand.

#include <sched.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <thread>
#include <vector>

namespace {

#ifdef __AVX512F__
using Vector = float __attribute__((vector_size(64)));
#else
using Vector = float __attribute__((vector_size(32)));
#endif

constexpr int kChains = 12;  // Enough to hide the latency, and few enough to stay in registers.
constexpr int64_t kSteps = 20'000'000;
constexpr int64_t kCopyBytes = 256 << 20;  // Far beyond the caches.

void multiply_add(int /*thread*/) {
  static volatile float opaque = 0.5;
  Vector factor = Vector{} + opaque;
  std::array<Vector, kChains> sums{};
  for (Vector& sum : sums) sum += opaque;
  for (int64_t step = 0; step < kSteps; ++step) {
#pragma GCC unroll kChains
    for (Vector& sum : sums) sum = sum * factor + factor;
  }
  Vector total{};
  for (const Vector& sum : sums) total += sum;
  [[maybe_unused]] volatile float kept = total[0];
}

double best_seconds(int threads, const auto& work) {
  double best = 1e9;
  for (int round = 0; round < 3; ++round) {
    auto start = std::chrono::steady_clock::now();
    std::vector<std::jthread> team;
    team.reserve(threads);
    for (int thread = 0; thread < threads; ++thread) team.emplace_back(work, thread);
    team.clear();
    best = std::min(
        best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

}  // namespace

int main() {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  int threads = CPU_COUNT(&cores);
  double operations = 2.0 * threads * kSteps * kChains * sizeof(Vector) / sizeof(float);
  std::printf("%g\n", operations / best_seconds(threads, multiply_add));

  std::vector<char> from(kCopyBytes, 1), to(kCopyBytes, 2);
  int64_t share = kCopyBytes / threads;
  auto copy = [&](int thread) { std::memcpy(&to[thread * share], &from[thread * share], share); };
  std::printf("%g\n", 2.0 * share * threads / best_seconds(threads, copy));
}
