#include "runtime/hsa/queue.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <thread>
#include <tuple>
#include <utility>

#include "kernel/hardware.h"
#include "support/arithmetic.h"
#include "support/log.h"

namespace kermes::runtime::hsa {
namespace {

constexpr size_t kPacketBytes = 64;
static_assert(sizeof(hsa_kernel_dispatch_packet_t) == kPacketBytes);
static_assert(sizeof(hsa_barrier_and_packet_t) == kPacketBytes);

constexpr uint32_t kPackets = 4096;
constexpr std::chrono::seconds kLongestFence{10};
constexpr int64_t kArgumentAlignment = 64;  // No two launches share a line of the scalar cache.

constexpr uint16_t header(hsa_packet_type_t type, hsa_fence_scope_t acquire,
                          hsa_fence_scope_t release, bool waits = true) {
  return type << HSA_PACKET_HEADER_TYPE | int{waits} << HSA_PACKET_HEADER_BARRIER |
         acquire << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
         release << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
}

// HIP too acquires at system scope for every kernel on cards that may cache stale arguments.
hsa_fence_scope_t usual_acquire(const Card& card) {
  return kernel::find_gpu(card.target).caches_kernel_arguments ? HSA_FENCE_SCOPE_SYSTEM
                                                               : HSA_FENCE_SCOPE_AGENT;
}

// Never destroyed, since a card may be closed while the process exits.
struct OpenQueues {
  std::mutex mutex;
  std::set<const Queue*> all;
};

OpenQueues& open_queues() {
  static auto* queues = new OpenQueues;
  return *queues;
}

// The card may read a slot at any time, so the word with the header goes last.
void write_packet(hsa_queue_t* queue, uint64_t index, const void* packet, uint16_t header) {
  std::array<uint32_t, kPacketBytes / 4> words;
  std::memcpy(words.data(), packet, kPacketBytes);
  uint32_t* slot = static_cast<uint32_t*>(queue->base_address) + index % queue->size * words.size();
  std::copy(words.begin() + 1, words.end(), slot + 1);
  library().hsa_queue_store_write_index_screlease(queue, index + 1);
  std::atomic_ref(*slot).store(words[0] | header, std::memory_order_release);
}

constexpr uint16_t kRelease =
    header(HSA_PACKET_TYPE_BARRIER_AND, HSA_FENCE_SCOPE_NONE, HSA_FENCE_SCOPE_SYSTEM);

}  // namespace

Queue::Queue(const Card& card, double timeout_seconds)
    : card_(card),
      timeout_seconds_(timeout_seconds),
      usual_acquire_(usual_acquire(card)),
      read_index_lags_(kernel::find_gpu(card.target).read_index_lags),
      own_failure_(new Failure{card.target}),
      arguments_(card, kSections * kMostSlots) {
  for (Timeline* timeline : {&submitter_, &completer_}) {
    KERMES_HSA(hsa_signal_create, timeline->last, 0, nullptr, timeline->signal.receiver());
  }
  if (read_index_lags_ && timeout_seconds > 0) {
    // With only the card to wait for it, a signal raises no interrupt.
    KERMES_HSA(hsa_signal_create, INT64_MAX / 2, 1, &card.agent, kernels_ended_.receiver());
  }
  create_ring();
  std::lock_guard lock(open_queues().mutex);
  open_queues().all.insert(this);
}

// In ROCr 6, destroying a queue that has had a memory fault never returns. The news of a fault
// may still be on its way, so any queue that has left work undone is only taken off the card.
Queue::~Queue() {
  drain();
  {
    std::lock_guard lock(open_queues().mutex);
    open_queues().all.erase(this);
  }
  if (!failed() && is_idle()) return;
  library().hsa_queue_inactivate(queue_.get());
  queue_.leak();
  std::ignore = own_failure_.release();
}

bool Queue::is_idle() const {
  auto is_passed = [](const Timeline& timeline) {
    return library().hsa_signal_load_scacquire(timeline.signal.get()) <= timeline.last;
  };
  return marked_index_ == write_index_ && is_passed(submitter_) && is_passed(completer_);
}

void Queue::create_ring() {
  Ring ring;
  KERMES_HSA(hsa_queue_create, card_.agent, std::min(kPackets, card_.largest_queue),
             HSA_QUEUE_TYPE_MULTI, on_queue_error, own_failure_.get(), UINT32_MAX, UINT32_MAX,
             ring.receiver());
  // Profiling is turned on now, since a card may not notice a later change. It touches only packets
  // with a completion signal.
  KERMES_HSA(hsa_amd_profiling_set_profiler_enabled, ring.get(), 1);
  for (Timeline* timeline : {&submitter_, &completer_}) {
    library().hsa_signal_store_screlease(timeline->signal.get(), timeline->last);
  }
  section_markers_.fill(submitter_.last);
  write_index_ = rung_index_ = marked_index_ = read_index_ = 0;
  latest_mark_ = nullptr;
  std::lock_guard lock(mutex_);
  awaited_.clear();
  queue_.swap(ring);
}

size_t Queue::argument_slots(size_t count, int64_t argument_bytes) {
  int64_t bytes = std::max<int64_t>(argument_bytes, count * sizeof(void*));
  return round_up(bytes, kArgumentAlignment) / sizeof(void*);
}

void Queue::dispatch(const hsa_kernel_dispatch_packet_t& packet, std::span<void* const> arguments,
                     int64_t argument_bytes) {
  Dispatch only{packet};
  dispatch({&only, 1}, arguments, argument_slots(arguments.size(), argument_bytes));
}

void Queue::dispatch(std::span<const Dispatch> dispatches, std::span<void* const> arguments,
                     size_t slots) {
  throw_if_failed();
  void** reserved = arguments_.write(reserve(dispatches.size(), slots), arguments);
  if (arguments_.is_on_card()) has_acquired_ = false;
  hsa_fence_scope_t acquire = usual_acquire_;
  for (auto [packet, first_slot, waits] : dispatches) {
    if (packet.private_segment_size > 0) prepare_for_scratch();
    if (!packet.completion_signal.handle) packet.completion_signal = kernels_ended_.get();
    // Kernels that start together acquire alike.
    if (waits) acquire = has_acquired_ ? usual_acquire_ : HSA_FENCE_SCOPE_SYSTEM;
    packet.kernarg_address = static_cast<void*>(reserved + first_slot);
    push(&packet, header(HSA_PACKET_TYPE_KERNEL_DISPATCH, acquire, HSA_FENCE_SCOPE_AGENT, waits));
    dispatched_ = has_acquired_ = true;
  }
  ring_doorbell();
}

// Up to 6.3, ROCr gives a queue the scratch memory that the packet at the read index needs,
// whichever has asked. So where that index lags, such a packet goes into an empty queue.
void Queue::prepare_for_scratch() {
  if (read_index_lags_ && !is_idle()) wait_for_marker(submitter_, mark(submitter_));
}

// Returns the first slot.
size_t Queue::reserve(size_t packets, size_t slots) {
  if (slots > kMostSlots) {
    unimplemented("launch: a kernel has ", slots, " arguments, above ", kMostSlots);
  }
  if (section_slots_ + slots > kMostSlots ||
      section_packets_ + packets > queue_.get()->size / (kSections + 1)) {
    section_markers_[section_] = mark(submitter_);
    section_ = (section_ + 1) % kSections;
    section_slots_ = section_packets_ = 0;
    wait_for_marker(submitter_, section_markers_[section_]);
  }
  return section_ * kMostSlots + std::exchange(section_slots_, section_slots_ + slots);
}

void Queue::synchronize() {
  throw_if_failed();
  if (dispatched_) wait_for_marker(submitter_, mark(submitter_));
  dispatched_ = has_acquired_ = false;
}

SignalPtr Queue::mark() {
  throw_if_stopped();
  if (!dispatched_) return nullptr;
  if (latest_mark_ && latest_mark_index_ == write_index_) return latest_mark_;
  std::shared_ptr<Flag> flag = flags_.take();
  {
    std::lock_guard lock(own_failure_->owing);
    auto& owed = own_failure_->owed;
    while (!owed.empty() && owed.front()->is_given()) owed.pop_front();
    owed.push_back(flag);
  }
  hsa_barrier_and_packet_t packet{.completion_signal = flag->handle.get()};
  push(&packet, kRelease);
  ring_doorbell();
  throw_if_stopped();  // The flag may have been owed too late to be given.
  latest_mark_index_ = write_index_;
  return latest_mark_ = flag;
}

void Queue::await(std::span<const SignalPtr> signals) {
  constexpr size_t kAtOnce = std::size(hsa_barrier_and_packet_t{}.dep_signal);
  Signals unfinished;
  std::ranges::copy_if(signals, std::back_inserter(unfinished),
                       [](const SignalPtr& x) { return x && Flag::of(x).value() != 0; });
  has_acquired_ = false;
  {
    std::lock_guard lock(mutex_);
    uint64_t read_index = library().hsa_queue_load_read_index_scacquire(queue_.get());
    while (!awaited_.empty() && awaited_.front().packet < read_index) awaited_.pop_front();
    for (size_t i = 0; i < unfinished.size(); ++i)
      awaited_.push_back({unfinished[i], write_index_ + i / kAtOnce});
  }
  try {
    for (size_t first = 0; first < unfinished.size(); first += kAtOnce) {
      hsa_barrier_and_packet_t packet{};
      for (size_t i = 0; i < std::min(kAtOnce, unfinished.size() - first); ++i)
        packet.dep_signal[i] = Flag::of(unfinished[first + i]).handle.get();
      push(&packet,
           header(HSA_PACKET_TYPE_BARRIER_AND, HSA_FENCE_SCOPE_NONE, HSA_FENCE_SCOPE_NONE));
      dispatched_ = true;
    }
    ring_doorbell();
  } catch (const Error& error) {
    own_failure_->record(error);
  }
}

bool Queue::awaits_copies() const {
  std::lock_guard lock(mutex_);
  return std::ranges::any_of(awaited_, [](auto& x) { return !Flag::of(x.signal).is_given(); });
}

bool Queue::has_stray_copies() const { return (abandoned_ || failed()) && awaits_copies(); }

// In place of the barriers that were abandoned, since their memory is about to be used again.
void Queue::finish_copies() {
  uint64_t last = progress();
  for (Clock::time_point progressed = Clock::now(); awaits_copies(); check_progress(progressed)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    uint64_t now = progress();
    if (std::exchange(last, now) != now) progressed = Clock::now();
  }
}

hsa_signal_value_t Queue::mark(Timeline& timeline) {
  hsa_barrier_and_packet_t packet{.completion_signal = timeline.signal.get()};
  push(&packet, kRelease);
  ring_doorbell();
  marked_index_ = write_index_;
  return --timeline.last;
}

void Queue::push(const void* packet, uint16_t header) {
  const Library& hsa = library();
  hsa_queue_t* queue = queue_.get();
  // Rare, since the sections leave room for many markers.
  while (write_index_ - read_index_ >= queue->size && !abandoned_) {
    read_index_ = hsa.hsa_queue_load_read_index_scacquire(queue);
    if (write_index_ - read_index_ < queue->size) break;
    ring_doorbell();
    throw_if_failed();
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  if (abandoned_) return;
  write_packet(queue, write_index_++, packet, header);
  ++section_packets_;
}

void Queue::ring_doorbell() {
  uint64_t packets = write_index_ - std::exchange(rung_index_, write_index_);
  if (packets == 0 || abandoned_) return;
  library().hsa_signal_store_screlease(queue_.get()->doorbell_signal,
                                       static_cast<int64_t>(write_index_ - 1));
  log(LogLevel::Debug, "doorbell for ", packets, packets == 1 ? " packet" : " packets");
}

void Queue::when_done(Event::Callback callback) {
  hsa_signal_value_t marker = completer_.last;
  try {
    if (dispatched_ && !failed()) marker = mark(completer_);
  } catch (const Error& error) {
    own_failure_->record(error);
  }
  completions_.add([this, marker, callback = std::move(callback)] {
    std::optional<Error> interruption;
    try {
      wait_for_marker(completer_, marker);
    } catch (const Error& error) {
      interruption = error;
    }
    try {
      // A device that closes uses its memory no more, and its peers may never finish.
      if (interruption && interruption->code() == ErrorCode::Cancelled) finish_copies();
    } catch (const Error& error) {
      interruption = error;
    }
    callback(interruption ? &*interruption : failure());
  });
}

void Queue::wait_for_marker(const Timeline& timeline, hsa_signal_value_t marker) {
  wait(timeline.signal.get(), marker, /*needs_kernels=*/true);
}

hsa_signal_value_t Queue::wait(hsa_signal_t signal, hsa_signal_value_t value, bool needs_kernels) {
  const Library& hsa = library();
  uint64_t ticks = hsa.ticks_per_second / (std::chrono::seconds(1) / kCheckInterval);
  throw_if_failed();
  uint64_t last = progress();
  for (Clock::time_point progressed = Clock::now();; check_progress(progressed)) {
    bool hopeless = needs_kernels && abandoned_;
    hsa_signal_value_t seen = hsa.hsa_signal_wait_scacquire(
        signal, HSA_SIGNAL_CONDITION_LT, value + 1, hopeless ? 0 : ticks, HSA_WAIT_STATE_BLOCKED);
    if (seen <= value) return seen;
    if (hopeless) throw_if_stopped();
    uint64_t now = progress();
    if (std::exchange(last, now) != now) progressed = Clock::now();
  }
}

// A number that changes whenever a packet ends, here or on a card that this one may be waiting for.
uint64_t Queue::progress() const {
  if (timeout_seconds_ <= 0) return 0;
  if (!awaits_copies()) return own_progress();
  std::lock_guard lock(open_queues().mutex);
  uint64_t sum = 0;
  for (const Queue* queue : open_queues().all) sum += queue->own_progress();
  return sum;
}

uint64_t Queue::own_progress() const {
  const Library& hsa = library();
  hsa_signal_t ended = kernels_ended_.get();
  std::lock_guard lock(mutex_);
  return hsa.hsa_queue_load_read_index_scacquire(queue_.get()) -
         (ended.handle ? hsa.hsa_signal_load_scacquire(ended) : 0);
}

void Queue::check_progress(Clock::time_point since) {
  std::chrono::duration<double> stalled = Clock::now() - since;
  if (timeout_seconds_ > 0 && stalled.count() > timeout_seconds_) {
    Error error(ErrorCode::DeadlineExceeded,
                cat("device: ", card_.target, " finished nothing for ", timeout_seconds_,
                    " s, and cannot be used again in this process. Raise KERMES_TIMEOUT if the "
                    "work is just that long"));
    own_failure_->record(error);
    abandon(error);
  }
  {
    std::lock_guard lock(mutex_);
    if (std::ranges::any_of(awaited_, [](auto& x) { return Flag::of(x.signal).value() < 0; })) {
      own_failure_->record({ErrorCode::DeviceFault,
                            cat("copy: the copy engine of ", card_.target, " reports a failure")});
    }
  }
  throw_if_failed();
}

void Queue::abandon(const Error& reason) {
  std::lock_guard lock(mutex_);
  if (abandoned_) return;
  // Stop the kernels first: whoever learns of the abandonment may reuse their memory.
  library().hsa_queue_inactivate(queue_.get());
  abandonment_ = reason;
  abandoned_ = true;
  if (reason.code() == ErrorCode::Cancelled && !failed()) release_caches();
  own_failure_->give_owed();
}

// Kernels that were stopped have released nothing, and what they left in the caches must not land
// later on top of a copy.
void Queue::release_caches() {
  const Library& hsa = library();
  try {
    constexpr uint32_t kSmallestQueue = 64;
    Ring ring;
    KERMES_HSA(hsa_queue_create, card_.agent, kSmallestQueue, HSA_QUEUE_TYPE_MULTI, on_queue_error,
               own_failure_.get(), UINT32_MAX, UINT32_MAX, ring.receiver());
    std::shared_ptr<Flag> flag = FlagPool(FlagPool::Waiter::Host).take();
    hsa_barrier_and_packet_t packet{.completion_signal = flag->handle.get()};
    write_packet(ring.get(), 0, &packet, kRelease);
    hsa.hsa_signal_store_screlease(ring.get()->doorbell_signal, 0);
    for (Clock::time_point end = Clock::now() + kLongestFence; !flag->is_given();) {
      if (Clock::now() > end) fail(ErrorCode::DeviceFault, "device: ", card_.target, " has hung");
      hsa.hsa_signal_wait_scacquire(flag->handle.get(), HSA_SIGNAL_CONDITION_LT, 1,
                                    hsa.ticks_per_second / 100, HSA_WAIT_STATE_BLOCKED);
    }
  } catch (const Error& error) {
    own_failure_->record(error);
  }
}

void Queue::resume() {
  throw_if_failed();
  if (!abandoned_) return;
  own_failure_->give_owed();  // One may have come too late for `abandon`.
  create_ring();
  abandoned_ = false;
  // The kernels that were stopped released nothing, and those that were dropped acquired nothing.
  hsa_barrier_and_packet_t fence{};
  push(&fence, header(HSA_PACKET_TYPE_BARRIER_AND, HSA_FENCE_SCOPE_SYSTEM, HSA_FENCE_SCOPE_SYSTEM));
  ring_doorbell();
  dispatched_ = true;
}

void Queue::throw_if_stopped() const {
  throw_if_failed();
  if (!abandoned_) return;
  std::lock_guard lock(mutex_);
  throw Error(*abandonment_);
}

void Queue::on_queue_error(hsa_status_t status, hsa_queue_t* /*queue*/, void* failure) {
  auto* own = static_cast<Failure*>(failure);
  bool exhausted = status == HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  own->record(Error(exhausted ? ErrorCode::ResourceExhausted : ErrorCode::DeviceFault,
                    cat("device: ", own->target, " stopped",
                        exhausted ? ", probably for want of scratch memory" : "",
                        ", and cannot be used again in this process: ", describe(status))));
}

void Queue::Failure::record(const Error& reason) {
  std::call_once(recorded, [&] {
    error = reason;
    is_set = true;
  });
  give_owed();
}

void Queue::Failure::give_owed() {
  std::lock_guard lock(owing);
  for (const std::shared_ptr<Flag>& flag : std::exchange(owed, {})) flag->give();
}

const Error* Queue::failure() const {
  return own_failure_->is_set ? &*own_failure_->error : library().fault.load();
}

bool Queue::failed() const { return failure() != nullptr; }

void Queue::throw_if_failed() const {
  if (const Error* error = failure()) throw Error(*error);
}

}  // namespace kermes::runtime::hsa
