// Makes batches of a plan's launches and copies, for back ends that take them.
#pragma once

#include <map>

#include "runtime/backend.h"

namespace kermes::runtime {

// For one plan on one device, and for the thread that feeds that device.
class Replay {
 public:
  static constexpr int64_t kLongestBatch = 256;  // The device may idle while one is submitted.

  explicit Replay(const std::vector<plan::Fusion>& fusions);

  // `steps`, which are launches and copies of `plan`, `times` over.
  std::vector<Command> commands(const plan::Plan& plan, std::span<const KernelPtr> kernels,
                                std::span<const plan::Step> steps, int64_t times) const;

  // Those commands as a batch. Null if they are few, or have not been asked for before: preparing
  // costs more than it saves in one use. Null too if the back end cannot make it.
  Batch* batch(Backend& backend, const plan::Plan& plan, std::span<const KernelPtr> kernels,
               std::span<const plan::Step> steps, int64_t times);

 private:
  struct Entry {
    std::unique_ptr<Batch> batch;
    bool was_refused = false;
  };

  bool writes(const plan::Launch& launch, size_t argument) const;

  std::vector<std::vector<bool>> only_read_;  // For each fusion, and each of its parameters.
  std::map<std::pair<const plan::Step*, int64_t>, Entry> batches_;
};

}  // namespace kermes::runtime
