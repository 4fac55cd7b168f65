// A Lapack op, ready to run on the host's threads.
#pragma once

#include <atomic>
#include <span>

#include "ir/op.h"
#include "support/thread_pool.h"

namespace kermes::runtime::host::lapack {

// Whether `path` is, or links, an OpenBLAS that can be used. The first that can serves the process.
bool open(const std::string& path);

class Call {
 public:
  explicit Call(const ir::Op& op);

  // `arrays` are the operands and then the results. Once `abandoned`, it starts no more work.
  void run(std::span<void* const> arrays, ThreadPool& pool,
           const std::atomic<bool>& abandoned) const;

 private:
  ir::LapackCall call_;
  std::vector<ir::Type> types_;
};

}  // namespace kermes::runtime::host::lapack
