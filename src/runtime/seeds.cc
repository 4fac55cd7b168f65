#include "runtime/seeds.h"

#include <mutex>
#include <random>

namespace kermes::runtime {
namespace {

std::mutex mutex;
std::optional<std::mt19937_64> sequence;

}  // namespace

uint64_t next_seed() {
  thread_local std::random_device entropy;
  std::lock_guard lock(mutex);
  return sequence ? (*sequence)() : std::uniform_int_distribution<uint64_t>()(entropy);
}

void restart_seeds(std::optional<uint64_t> start) {
  std::lock_guard lock(mutex);
  sequence.reset();
  if (start) sequence.emplace(*start);
}

}  // namespace kermes::runtime
