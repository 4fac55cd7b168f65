#include "runtime/hsa/queue.h"

#include <pthread.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "support/arithmetic.h"

namespace kermes::runtime::hsa {
namespace {

constexpr size_t kPacketBytes = 64;
static_assert(sizeof(hsa_kernel_dispatch_packet_t) == kPacketBytes);
static_assert(sizeof(hsa_barrier_and_packet_t) == kPacketBytes);

constexpr uint32_t kPackets = 4096;
constexpr int64_t kArgumentAlignment = 64;  // No two launches share a line of the scalar cache.

constexpr uint16_t header(hsa_packet_type_t type, hsa_fence_scope_t acquire,
                          hsa_fence_scope_t release) {
  return type << HSA_PACKET_HEADER_TYPE | 1 << HSA_PACKET_HEADER_BARRIER |
         acquire << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
         release << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
}

}  // namespace

Queue::Queue(const Card& card, double timeout_seconds)
    : card_(card), timeout_seconds_(timeout_seconds) {
  allocate_pinned(card, kSections * kSectionBytes, arguments_);
  for (Timeline* timeline : {&submitter_, &completer_}) {
    KERMES_HSA(hsa_signal_create, timeline->last, 0, nullptr, timeline->signal.receiver());
  }
  create_ring();
  completion_thread_ = std::thread(&Queue::run_completions, this);
}

Queue::~Queue() {
  {
    std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  completion_thread_.join();
}

void Queue::create_ring() {
  Ring ring;
  KERMES_HSA(hsa_queue_create, card_.agent, std::min(kPackets, card_.largest_queue),
             HSA_QUEUE_TYPE_MULTI, on_queue_error, this, UINT32_MAX, UINT32_MAX, ring.receiver());
  for (Timeline* timeline : {&submitter_, &completer_}) {
    library().hsa_signal_store_screlease(timeline->signal.get(), timeline->last);
  }
  section_markers_.fill(submitter_.last);
  write_index_ = read_index_ = 0;
  std::lock_guard lock(mutex_);
  queue_.swap(ring);
}

void Queue::dispatch(hsa_kernel_dispatch_packet_t packet, std::span<void* const> arguments,
                     int64_t argument_bytes) {
  throw_if_failed();
  int64_t bytes = std::max<int64_t>(argument_bytes, arguments.size_bytes());
  packet.kernarg_address = reserve_arguments(round_up(bytes, kArgumentAlignment));
  std::ranges::copy(arguments, static_cast<void**>(packet.kernarg_address));
  hsa_fence_scope_t acquire = dispatched_ ? HSA_FENCE_SCOPE_AGENT : HSA_FENCE_SCOPE_SYSTEM;
  push(&packet, header(HSA_PACKET_TYPE_KERNEL_DISPATCH, acquire, HSA_FENCE_SCOPE_AGENT));
  dispatched_ = true;
}

void* Queue::reserve_arguments(int64_t bytes) {
  if (bytes > kSectionBytes) {
    unimplemented("launch: a kernel has ", bytes, " bytes of arguments, above ", kSectionBytes);
  }
  if (section_used_ + bytes > kSectionBytes ||
      section_packets_ >= queue_.get()->size / (kSections + 1)) {
    section_markers_[section_] = mark(submitter_);
    section_ = (section_ + 1) % kSections;
    section_used_ = section_packets_ = 0;
    wait_for_marker(submitter_, section_markers_[section_]);
  }
  int64_t offset = section_ * kSectionBytes + std::exchange(section_used_, section_used_ + bytes);
  return static_cast<char*>(arguments_.get()) + offset;
}

void Queue::synchronize() {
  throw_if_failed();
  if (dispatched_) wait_for_marker(submitter_, mark(submitter_));
  dispatched_ = false;
}

hsa_signal_value_t Queue::mark(Timeline& timeline) {
  hsa_barrier_and_packet_t packet{.completion_signal = timeline.signal.get()};
  push(&packet, header(HSA_PACKET_TYPE_BARRIER_AND, HSA_FENCE_SCOPE_NONE, HSA_FENCE_SCOPE_SYSTEM));
  return --timeline.last;
}

void Queue::push(const void* packet, uint16_t header) {
  const Library& hsa = library();
  hsa_queue_t* queue = queue_.get();
  // Rare, since the sections leave room for many markers.
  while (write_index_ - read_index_ >= queue->size && !abandoned_) {
    read_index_ = hsa.hsa_queue_load_read_index_scacquire(queue);
    if (write_index_ - read_index_ < queue->size) break;
    throw_if_failed();
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  if (abandoned_) return;

  // The card may read a slot at any time, so the word with the header goes last.
  std::array<uint32_t, kPacketBytes / 4> words;
  std::memcpy(words.data(), packet, kPacketBytes);
  uint32_t* slot =
      static_cast<uint32_t*>(queue->base_address) + write_index_ % queue->size * words.size();
  std::copy(words.begin() + 1, words.end(), slot + 1);
  hsa.hsa_queue_store_write_index_screlease(queue, write_index_ + 1);
  std::atomic_ref(*slot).store(words[0] | header, std::memory_order_release);
  hsa.hsa_signal_store_screlease(queue->doorbell_signal, static_cast<int64_t>(write_index_++));
  ++section_packets_;
}

void Queue::when_done(Event::Callback callback) {
  hsa_signal_value_t marker = completer_.last;
  try {
    if (dispatched_ && !failed()) marker = mark(completer_);
  } catch (const Error& error) {
    record(error);
  }
  std::lock_guard lock(mutex_);
  completions_.push_back({marker, std::move(callback)});
  changed_.notify_all();
}

void Queue::drain() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return completions_.empty(); });
}

void Queue::run_completions() {
  pthread_setname_np(pthread_self(), "kermes-card");
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return stopping_ || !completions_.empty(); });
    if (completions_.empty()) return;
    Completion next = std::move(completions_.front());
    lock.unlock();
    std::optional<Error> interruption;
    try {
      wait_for_marker(completer_, next.marker);
    } catch (const Error& error) {
      interruption = error;
    }
    std::exchange(next.callback, nullptr)(interruption ? &*interruption : failure());
    lock.lock();
    completions_.pop_front();
    changed_.notify_all();
  }
}

void Queue::wait_for_marker(const Timeline& timeline, hsa_signal_value_t marker) {
  wait(timeline.signal.get(), marker, /*needs_kernels=*/true);
}

hsa_signal_value_t Queue::wait(hsa_signal_t signal, hsa_signal_value_t value, bool needs_kernels) {
  const Library& hsa = library();
  uint64_t ticks = hsa.ticks_per_second / (std::chrono::seconds(1) / kCheckInterval);
  throw_if_failed();
  uint64_t progress = hsa.hsa_queue_load_read_index_scacquire(queue_.get());
  for (Clock::time_point progressed = Clock::now();; check_progress(progressed)) {
    bool hopeless = needs_kernels && abandoned_;
    hsa_signal_value_t seen = hsa.hsa_signal_wait_scacquire(
        signal, HSA_SIGNAL_CONDITION_LT, value + 1, hopeless ? 0 : ticks, HSA_WAIT_STATE_BLOCKED);
    if (seen <= value) return seen;
    if (hopeless) throw Error(*abandonment_);
    uint64_t read_index = hsa.hsa_queue_load_read_index_scacquire(queue_.get());
    if (std::exchange(progress, read_index) != read_index) progressed = Clock::now();
  }
}

void Queue::check_progress(Clock::time_point since) {
  std::chrono::duration<double> stalled = Clock::now() - since;
  if (timeout_seconds_ > 0 && stalled.count() > timeout_seconds_) {
    Error error(ErrorCode::DeadlineExceeded,
                cat("device: ", card_.target, " finished nothing for ", timeout_seconds_,
                    " s, and cannot be used again in this process. Raise KERMES_TIMEOUT if the "
                    "work is just that long"));
    record(error);
    abandon(error);
  }
  throw_if_failed();
}

void Queue::abandon(const Error& reason) {
  std::lock_guard lock(mutex_);
  if (abandoned_) return;
  // First, so that whoever learns of it may use the kernels' memory for something else.
  library().hsa_queue_inactivate(queue_.get());
  abandonment_ = reason;
  abandoned_ = true;
}

void Queue::resume() {
  throw_if_failed();
  if (!abandoned_) return;
  create_ring();
  abandoned_ = false;
  // The kernels that were stopped released nothing, and those that were dropped acquired nothing.
  hsa_barrier_and_packet_t fence{};
  push(&fence, header(HSA_PACKET_TYPE_BARRIER_AND, HSA_FENCE_SCOPE_SYSTEM, HSA_FENCE_SCOPE_SYSTEM));
  dispatched_ = true;
}

void Queue::on_queue_error(hsa_status_t status, hsa_queue_t* /*queue*/, void* self) {
  auto* queue = static_cast<Queue*>(self);
  bool exhausted = status == HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  queue->record(Error(exhausted ? ErrorCode::ResourceExhausted : ErrorCode::DeviceFault,
                      cat("device: ", queue->card_.target, " stopped",
                          exhausted ? ", probably for want of scratch memory" : "",
                          ", and cannot be used again in this process: ", describe(status))));
}

void Queue::record(const Error& error) {
  std::lock_guard lock(mutex_);
  if (has_failed_) return;
  own_failure_ = error;
  has_failed_ = true;
}

const Error* Queue::failure() const {
  return has_failed_ ? &*own_failure_ : library().fault.load();
}

bool Queue::failed() const { return failure() != nullptr; }

void Queue::throw_if_failed() const {
  if (const Error* error = failure()) throw Error(*error);
}

}  // namespace kermes::runtime::hsa
