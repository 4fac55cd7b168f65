#include "runtime/hsa/flags.h"

#include <algorithm>
#include <new>
#include <tuple>

namespace kermes::runtime::hsa {

// An engine that was given up on may yet read or write these.
Flag::~Flag() {
  if (!handle.get().handle || is_given()) return;
  handle.leak();
  std::ignore = new (std::nothrow) Signals(std::move(after));
}

std::shared_ptr<Flag> FlagPool::take() {
  // A second look, so that one flag which is held for long does not make the pool grow.
  for (size_t look = 0; look < std::min<size_t>(flags_.size(), 2); ++look) {
    flags_.push_back(std::move(flags_.front()));
    flags_.pop_front();
    if (!flags_.back()->is_given()) continue;
    flags_.back()->after.clear();
    if (flags_.back().use_count() > 1) continue;
    library().hsa_signal_store_screlease(flags_.back()->handle.get(), 1);
    return flags_.back();
  }
  auto flag = std::make_shared<Flag>();
  uint64_t attributes = waiter_ == Waiter::Cards ? HSA_AMD_SIGNAL_AMD_GPU_ONLY : 0;
  KERMES_HSA(hsa_amd_signal_create, 1, 0, nullptr, attributes, flag->handle.receiver());
  return flags_.emplace_back(std::move(flag));
}

}  // namespace kermes::runtime::hsa
