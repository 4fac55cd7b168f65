#include "runtime/executor/kernel_cache.h"

namespace kermes::runtime {

std::optional<ReadyKernel> KernelCache::find(std::string_view signature) {
  std::lock_guard lock(mutex_);
  auto found = index_.find(signature);
  if (found == index_.end()) return std::nullopt;
  latest_first_.splice(latest_first_.begin(), latest_first_, found->second);
  return *found->second;
}

void KernelCache::insert(ReadyKernel kernel) {
  std::string_view signature = kernel.code->signature;
  std::lock_guard lock(mutex_);
  if (index_.contains(signature)) return;  // Another thread compiled it meanwhile.
  latest_first_.push_front(std::move(kernel));
  index_[signature] = latest_first_.begin();
  if (latest_first_.size() > capacity_) {
    index_.erase(latest_first_.back().code->signature);
    latest_first_.pop_back();
  }
}

}  // namespace kermes::runtime
