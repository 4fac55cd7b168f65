#include "runtime/executor/seeds.h"

#include <array>
#include <map>
#include <mutex>
#include <random>

namespace kermes::runtime {
namespace {

std::mutex mutex;
std::optional<std::mt19937_64> shared;
uint64_t origin = 0;
std::map<uint64_t, uint64_t> drawn;  // By sequence.

}  // namespace

uint64_t next_seed() {
  thread_local std::random_device entropy;
  std::lock_guard lock(mutex);
  return shared ? (*shared)() : std::uniform_int_distribution<uint64_t>()(entropy);
}

uint64_t next_repeatable_seed(uint64_t sequence) {
  std::lock_guard lock(mutex);
  uint64_t count = drawn[sequence]++;
  std::seed_seq mixer{origin, origin >> 32, sequence, sequence >> 32, count, count >> 32};
  std::array<uint32_t, 2> halves{};
  mixer.generate(halves.begin(), halves.end());
  return uint64_t{halves[0]} << 32 | halves[1];
}

void restart_seeds(std::optional<uint64_t> start) {
  std::lock_guard lock(mutex);
  shared.reset();
  if (start) shared.emplace(*start);
  origin = start.value_or(0);
  drawn.clear();
}

}  // namespace kermes::runtime
