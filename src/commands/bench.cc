#include "commands/bench.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>

#include "commands/run.h"
#include "compiler/explanation.h"
#include "runtime/executor/executable.h"
#include "runtime/executor/loader.h"
#include "runtime/profile/noise.h"
#include "runtime/profile/peaks.h"

namespace kermes::commands {
namespace {

using Measure = Workload::Measure;

constexpr double kLongEnough = 0.02;  // Seconds, for a run. The next size takes up to 8 times that.
constexpr double kRoundSeconds = 0.1;
constexpr int kRounds = 3;
constexpr int kCheckedElements = 64;
constexpr int kGrowthInMemory = 4;  // From one size to the next, at most.

// One problem, compiled and with its inputs on the device.
class Trial {
 public:
  Trial(const std::shared_ptr<runtime::Device>& device, Problem problem)
      : problem_(std::move(problem)), executable_(device, compile(*device)) {
    for (const ir::Type& type : executable_.parameter_types()) {
      const Array& input = inputs_.emplace_back(Array{type, runtime::noise(type, inputs_.size())});
      arguments_.push_back(upload(*device, input));
    }
  }

  const Problem& problem() const { return problem_; }
  int64_t launches() const { return launches_; }
  std::optional<double> estimated_seconds() const { return estimated_seconds_; }

  int64_t bytes() const {
    int64_t bytes = executable_.temporary_bytes() + executable_.result_types()[0].bytes();
    for (const Array& input : inputs_) bytes += input.type.bytes();
    return bytes;
  }

  // Says what is wrong with a run's last element, or with some others at random.
  std::string check() const {
    const ir::Type& type = executable_.result_types()[0];
    Array result = download(executable_.execute(arguments_).results[0], type);
    std::mt19937_64 random(type.size());
    for (int i = 0; i < kCheckedElements; ++i) {
      auto element = static_cast<int64_t>(i == 0 ? type.size() - 1 : random() % type.size());
      auto [value, tolerance] = problem_.expected(inputs_, element);
      if (std::abs(result.number(element) - value) <= tolerance) continue;
      return cat("element ", element, " is ", result.show(element), ", but should be ", value);
    }
    return "";
  }

  // For each of `runs`, by the host's clock.
  double seconds(int64_t runs, bool waits_for_each) const {
    auto start = std::chrono::steady_clock::now();
    for (int64_t run = 1; run <= runs; ++run) {
      runtime::Event done = executable_.execute(arguments_).done;
      if (waits_for_each || run == runs) finish(done);
    }
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / runs;
  }

 private:
  runtime::LoadedProgram compile(runtime::Device& device) {
    runtime::LoadedProgram loaded = runtime::compile(device, problem_.program);
    launches_ = std::ssize(loaded.compiled.plan.steps);
    estimated_seconds_ =
        compiler::explain(loaded.compiled.plan, device.backend().target().gpu()).seconds;
    return loaded;
  }

  Problem problem_;
  int64_t launches_ = 0;
  std::optional<double> estimated_seconds_;
  runtime::Executable executable_;
  std::vector<Array> inputs_;
  std::vector<runtime::Buffer> arguments_;
};

// The median of a few rounds, in each of which the device is kept busy.
double steady_seconds(const Trial& trial, double guess, bool waits_for_each) {
  std::vector<double> rounds;
  for (int round = 0; round < kRounds; ++round) {
    auto runs = static_cast<int64_t>(std::ceil(kRoundSeconds / std::max(guess, 1e-6)));
    guess = rounds.emplace_back(trial.seconds(runs, waits_for_each));
  }
  std::ranges::sort(rounds);
  return rounds[kRounds / 2];
}

// A measurement with only its unit and the card's peak rate filled in.
Measurement blank(const runtime::Backend& backend, const Workload& workload) {
  const kernel::Gpu* gpu = backend.target().gpu();
  Measurement measurement{.unit = "us"};
  if (workload.measure == Measure::Bandwidth) {
    measurement.unit = "GB/s";
    if (gpu) measurement.peak = runtime::peak_bytes_per_second(*gpu, backend.ratings());
  } else if (workload.measure == Measure::Operations) {
    measurement.unit = is_float(workload.element) ? "GFLOP/s" : "GOP/s";
    if (gpu) measurement.peak = runtime::peak_operations(*gpu, backend.ratings(), workload.element);
  }
  if (measurement.peak) *measurement.peak /= 1e9;
  return measurement;
}

double value(const Workload& workload, const Trial& trial, double seconds) {
  if (workload.measure == Measure::Launch) return 1e6 * seconds / trial.launches();
  if (workload.measure == Measure::Call) return 1e6 * seconds;
  return trial.problem().work / seconds / 1e9;
}

}  // namespace

Measurement measure(const std::shared_ptr<runtime::Device>& device, const Workload& workload) {
  Measurement measurement = blank(device->backend(), workload);
  int64_t largest = workload.largest;
  for (int64_t size = workload.smallest;;) {
    try {
      Problem problem = workload.at_size(workload.element, size);
      measurement.shape = problem.shape;
      Trial trial(device, std::move(problem));
      // Twice, as runs after the first reach a card in another way.
      for (int run = 0; run < 2; ++run) {
        measurement.problem = trial.check();
        if (!measurement.problem.empty()) return measurement;
      }
      double guess = std::min(trial.seconds(1, true), trial.seconds(1, true));
      bool has_room = trial.bytes() * kGrowthInMemory <= device->info().memory_bytes / 4;
      if (size < largest && guess < kLongEnough && has_room) {
        size *= 2;
        continue;
      }
      measurement.seconds = steady_seconds(trial, guess, workload.measure == Measure::Call);
      measurement.value = value(workload, trial, *measurement.seconds);
      // The model knows nothing of the way to the card and back.
      if (auto seconds = trial.estimated_seconds(); seconds && workload.measure != Measure::Call) {
        measurement.estimate = value(workload, trial, *seconds);
      }
      return measurement;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::ResourceExhausted || size == workload.smallest) {
        measurement.problem = error.what();
        return measurement;
      }
      largest = size /= 2;
    }
  }
}

}  // namespace kermes::commands
