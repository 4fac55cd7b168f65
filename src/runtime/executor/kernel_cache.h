// A device's kernels by plan::signature, shared between programs.
#pragma once

#include <list>
#include <mutex>
#include <unordered_map>

#include "compiler/machine_code.h"
#include "runtime/backend.h"

namespace kermes::runtime {

struct ReadyKernel {
  compiler::KernelCodePtr code;
  KernelPtr loaded;  // Null if there is no device.
};

// Keeps the kernels that were used last. One that it drops lives on in the programs that hold it.
// Safe to use from any thread.
class KernelCache {
 public:
  explicit KernelCache(size_t capacity) : capacity_(capacity) {}

  std::optional<ReadyKernel> find(std::string_view signature);
  void insert(ReadyKernel kernel);

 private:
  using Entries = std::list<ReadyKernel>;

  const size_t capacity_;
  std::mutex mutex_;
  Entries latest_first_;
  std::unordered_map<std::string_view, Entries::iterator> index_;
};

}  // namespace kermes::runtime
