#include "runtime/executor/autotune.h"

#include <algorithm>
#include <cmath>

#include "plan/guards.h"
#include "runtime/profile/noise.h"
#include "runtime/stream.h"

namespace kermes::runtime {
namespace {

// The first round finds the caches cold and the clock low.
constexpr int kFewestRounds = 2, kMostRounds = 20;
constexpr double kBudgetSeconds = 0.1;
// Near ties go to the first kernel, so that noise seldom changes the order of a program's sums.
constexpr double kWorthwhile = 0.97;
constexpr int64_t kUploadedElements = 1 << 16;

std::vector<ir::Type> argument_types(const plan::Fusion& fusion) {
  std::vector<ir::Type> types = ir::types_of(fusion.body->parameters);
  std::vector<ir::Type> results = ir::types_of(fusion.body->results);
  for (size_t i = 0; i < results.size(); ++i) {
    if (!fusion.reused[i]) types.push_back(results[i]);
  }
  return types;
}

// Any values will do, even for indices: a kernel clamps those.
void fill(Backend& backend, void* address, const ir::Type& type, uint32_t seed) {
  if (type.size() == 0) return;
  std::string start = noise({type.element, {std::min(type.size(), kUploadedElements)}}, seed);
  backend.write(address, start.data(), std::ssize(start));
  for (int64_t done = std::ssize(start); done < type.bytes(); done *= 2) {
    backend.copy(static_cast<char*>(address) + done, address, std::min(done, type.bytes() - done));
  }
}

// They take turns, so that a change of the card's clock touches all alike.
std::vector<double> best_times(Backend& backend, const std::vector<KernelPtr>& kernels,
                               std::span<void* const> addresses) {
  std::vector<Command> commands;
  for (const KernelPtr& kernel : kernels) {
    Command& command = commands.emplace_back(Command{.kernel = kernel.get()});
    for (plan::BufferId id = 0; id < std::ssize(addresses); ++id) command.buffers.push_back(id);
  }
  std::vector<double> best(kernels.size(), INFINITY);
  double spent = 0;
  for (int round = 0; round < (spent < kBudgetSeconds ? kMostRounds : kFewestRounds); ++round) {
    std::vector<Interval> intervals = backend.time(commands, addresses);
    for (size_t i = 0; i < best.size(); ++i) best[i] = std::min(best[i], intervals[i].seconds());
    spent += intervals.back().end;
  }
  return best;
}

}  // namespace

std::optional<int> find_fastest(Device& device, const plan::Fusion& fusion,
                                const std::vector<KernelPtr>& kernels) {
  // Kernels are compiled on many threads, whose arrays might not fit together.
  static std::mutex one_at_a_time;
  std::lock_guard lock(one_at_a_time);

  std::vector<ir::Type> types = argument_types(fusion);
  std::deque<Memory> arrays;
  std::vector<void*> addresses;
  try {
    for (const ir::Type& type : types) {
      addresses.push_back(arrays.emplace_back(device.shared_from_this(), type.bytes()).address());
    }
  } catch (const Error& error) {
    if (error.code() != ErrorCode::ResourceExhausted) throw;
    log(LogLevel::Warning, "autotune: there is no room to time kernel ", fusion.name);
    return std::nullopt;
  }

  std::vector<double> seconds;
  Event done = device.stream().submit({}, Stream::Length::Long, [&, kernels] {
    for (size_t i = 0; i < types.size(); ++i) fill(device.backend(), addresses[i], types[i], i);
    if (std::optional<size_t> guard = plan::guard_of(fusion)) {
      constexpr bool kRuns = true;
      device.backend().write(addresses[*guard], &kRuns, sizeof kRuns);
    }
    seconds = best_times(device.backend(), kernels, addresses);
  });
  if (const Error* error = done.wait()) throw *error;

  auto fastest = static_cast<int>(std::ranges::min_element(seconds) - seconds.begin());
  if (seconds[fastest] > kWorthwhile * seconds[0]) fastest = 0;
  std::vector<int64_t> nanoseconds;
  for (double time : seconds) nanoseconds.push_back(std::llround(time * 1e9));
  log(LogLevel::Info, "timed ", fusion.name, ": ", nanoseconds, " ns; chose ", fastest);
  return fastest;
}

}  // namespace kermes::runtime
