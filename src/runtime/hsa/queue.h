// A card's user-mode AQL queue.
//
// Order: a packet has the barrier bit, and so starts when all earlier ones have finished, unless
// its Dispatch says otherwise.
// Visibility: kernels fence at agent scope, which is enough for one another. A marker releases at
// system scope, for the host and the copy engines, those of other cards too. The first kernel after
// `synchronize` or `await` acquires at system scope, to see what they wrote. On RDNA4 every kernel
// does. Failure is final: after a fault or a timeout, every call throws that same error.
// Abandonment is not: it takes the queue off the card, kernels and all, and `resume` makes a new
// one. Either gives the flags that the queue owes, so that no copy waits for ever.
#pragma once

#include <array>
#include <chrono>
#include <mutex>
#include <optional>
#include <span>

#include "runtime/completions.h"
#include "runtime/event.h"
#include "runtime/hsa/arguments.h"
#include "runtime/hsa/card.h"
#include "runtime/hsa/flags.h"

namespace kermes::runtime::hsa {

// For one thread at a time, but for `drain`, `abandon`, `wait` and the checks for failure.
class Queue {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kCheckInterval{50};

  static constexpr size_t kMostSlots = 32 << 10;  // Addresses, in the arguments of one call.

  struct Dispatch {
    hsa_kernel_dispatch_packet_t packet;  // Complete but for its header and its arguments.
    size_t first_slot = 0;
    bool waits = true;  // For all earlier packets.
  };

  // How many slots a kernel takes, for `count` addresses and the size that it declares.
  static size_t argument_slots(size_t count, int64_t argument_bytes);

  Queue(const Card& card, double timeout_seconds);
  ~Queue();

  void dispatch(const hsa_kernel_dispatch_packet_t& packet, std::span<void* const> arguments,
                int64_t argument_bytes);
  // With one doorbell for all.
  void dispatch(std::span<const Dispatch> dispatches, std::span<void* const> slots) {
    dispatch(dispatches, slots, slots.size());
  }
  // Waits for all kernels. Until the next dispatch, copy engines may read and write any buffer.
  void synchronize();
  // As in CopyQueues.
  SignalPtr mark();
  void await(std::span<const SignalPtr> signals);
  void throw_if_stopped() const;
  // As in Backend.
  void when_done(Event::Callback callback);
  void drain() { completions_.drain(); }
  void abandon(const Error& reason);
  void resume();

  // Waits until `signal` is at most `value`, or else the card fails. Returns what the signal holds.
  hsa_signal_value_t wait(hsa_signal_t signal, hsa_signal_value_t value) {
    return wait(signal, value, /*needs_kernels=*/false);
  }
  // For a copy that may be waiting for kernels, so it throws if those are abandoned.
  void wait(const Flag& flag) { wait(flag.handle.get(), 0, /*needs_kernels=*/true); }
  // Whether copies may still be using the card's memory, though nothing waits for them any more.
  bool has_stray_copies() const;
  // Throws if the card has failed, as it has if it has been silent for too long `since`.
  void check_progress(Clock::time_point since);
  bool failed() const;
  void throw_if_failed() const;

 private:
  using Ring = Owned<hsa_queue_t*, &Library::hsa_queue_destroy>;

  // A signal that counts down as the card passes markers. Each has one waiting thread, because on
  // older drivers a second waiter spins.
  struct Timeline {
    Signal signal;
    hsa_signal_value_t last = INT64_MAX / 2;  // Its value after the latest marker.
  };

  // What ROCr's error handler writes to. It lives as long as the ring, which may be for ever.
  struct Failure {
    void record(const Error& reason);
    void give_owed();

    const std::string target;
    std::once_flag recorded;
    std::optional<Error> error;  // Fixed once `is_set`.
    std::atomic<bool> is_set = false;
    std::mutex owing;
    std::deque<std::shared_ptr<Flag>> owed;  // The latest of `mark`, in order.
  };

  struct Awaited {
    SignalPtr signal;
    uint64_t packet;  // The barrier that reads it.
  };

  // Kernel arguments go round a ring of sections. One is filled again when the card has passed the
  // marker that closed it, which also keeps the packets from filling their own ring.
  static constexpr int kSections = 4;

  void create_ring();
  void dispatch(std::span<const Dispatch> dispatches, std::span<void* const> arguments,
                size_t slots);
  void prepare_for_scratch();
  size_t reserve(size_t packets, size_t slots);
  hsa_signal_value_t mark(Timeline& timeline);
  void push(const void* packet, uint16_t header);
  void ring_doorbell();
  void wait_for_marker(const Timeline& timeline, hsa_signal_value_t marker);
  hsa_signal_value_t wait(hsa_signal_t signal, hsa_signal_value_t value, bool needs_kernels);
  uint64_t progress() const;
  uint64_t own_progress() const;
  bool awaits_copies() const;
  void finish_copies();
  void release_caches();
  bool is_idle() const;

  static void on_queue_error(hsa_status_t status, hsa_queue_t* queue, void* failure);
  const Error* failure() const;

  const Card& card_;
  const double timeout_seconds_;
  const hsa_fence_scope_t usual_acquire_;
  const bool read_index_lags_;
  std::unique_ptr<Failure> own_failure_;
  std::optional<Error> abandonment_;  // Under `mutex_`.
  std::atomic<bool> abandoned_ = false;

  ArgumentMemory arguments_;
  Timeline submitter_, completer_;
  Signal kernels_ended_;  // Counts down, if a timeout has no read index to go by.
  Ring queue_;            // Replaced only under `mutex_`.

  uint64_t write_index_ = 0;
  uint64_t rung_index_ = 0;    // The write index at the last doorbell.
  uint64_t marked_index_ = 0;  // The write index after the last marker.
  uint64_t read_index_ = 0;    // As last seen.
  bool dispatched_ = false;    // Since the last `synchronize`.
  bool has_acquired_ = false;  // At system scope, since copies last wrote.
  FlagPool flags_{FlagPool::Waiter::Cards};
  SignalPtr latest_mark_;
  uint64_t latest_mark_index_ = 0;  // The write index after it.
  std::deque<Awaited> awaited_;     // Under `mutex_`.
  std::array<hsa_signal_value_t, kSections> section_markers_;
  int section_ = 0;
  size_t section_slots_ = 0, section_packets_ = 0;

  mutable std::mutex mutex_;
  Completions completions_;  // Last, since its jobs use the rest.
};

}  // namespace kermes::runtime::hsa
