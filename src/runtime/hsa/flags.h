// ROCr's signals, as copy engines and barrier packets can wait for them: each goes from 1 to 0.
#pragma once

#include <deque>

#include "runtime/copy_queues.h"
#include "runtime/hsa/library.h"

namespace kermes::runtime::hsa {

// Whoever has made a queue wait for it must hold it until that queue has gone past.
struct Flag final : runtime::Signal {
  ~Flag() override;

  static Flag& of(const SignalPtr& signal) { return static_cast<Flag&>(*signal); }
  hsa_signal_value_t value() const { return library().hsa_signal_load_scacquire(handle.get()); }
  bool is_given() const { return value() <= 0; }
  void give() const { library().hsa_signal_store_screlease(handle.get(), 0); }

  hsa::Signal handle;
  Signals after;  // Those that its copy waits for.
};

// Uses a flag again once it has been given and no one holds it. For one thread at a time.
class FlagPool {
 public:
  // The driver has few events with which to wake the host, so only some flags get one.
  enum class Waiter { Host, Cards };

  explicit FlagPool(Waiter waiter) : waiter_(waiter) {}

  std::shared_ptr<Flag> take();  // Someone must give it.

 private:
  const Waiter waiter_;
  std::deque<std::shared_ptr<Flag>> flags_;  // The oldest first.
};

}  // namespace kermes::runtime::hsa
