#include "runtime/hsa/backend.h"

#include <cmath>
#include <future>

#include "runtime/hsa/driver.h"
#include "runtime/hsa/engines.h"
#include "runtime/hsa/packets.h"
#include "runtime/hsa/peers.h"
#include "runtime/hsa/timer.h"

namespace kermes::runtime::hsa {
namespace {

kernel::Gpu describe_gpu(const Card& card) {
  kernel::Gpu gpu = kernel::find_gpu(card.target);
  gpu.compute_units = static_cast<int>(card.compute_units);
  gpu.memory_gib = static_cast<int>(std::lround(std::ldexp(card.memory_bytes, -30)));
  return gpu;
}

class CardBackend final : public Backend, private CopyQueues {
 public:
  CardBackend(const Card& card, int hardware_id, const Options& options)
      : card_(card),
        target_(describe_gpu(card)),
        info_{.kind = cat(card.target, ' ', card.product.empty() ? "AMD GPU" : card.product),
              .target = card.target,
              .hardware_id = hardware_id,
              .compute_units = static_cast<int>(card.compute_units),
              .memory_bytes = static_cast<int64_t>(card.memory_bytes)},
        queue_(card_, options.timeout),
        staging_(card_, queue_),
        engines_(card_, queue_) {}

  const DeviceInfo& info() const override { return info_; }
  const compiler::Target& target() const override { return target_; }

  Ratings ratings() const override {
    auto query = [this](hsa_amd_agent_info_t attribute) {
      uint32_t value = 0;
      library().hsa_agent_get_info(card_.agent, static_cast<hsa_agent_info_t>(attribute), &value);
      return static_cast<int>(value);
    };
    return {.chip = card_.target,
            .clock_hz = 1e6 * query(HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY),
            .memory_clock_hz = 1e6 * query(HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY),
            .memory_bits = query(HSA_AMD_AGENT_INFO_MEMORY_WIDTH)};
  }

  KernelPtr load(const compiler::Binary& binary) override {
    // ROCr waits for ever for a dead card to take the code, so a thread that can be left does it.
    queue_.throw_if_failed();
    std::packaged_task<KernelPtr()> task(
        [card = card_, binary] { return std::make_shared<CodeObject>(card, binary); });
    std::future<KernelPtr> code = task.get_future();
    std::thread(std::move(task)).detach();
    Queue::Clock::time_point start = Queue::Clock::now();
    while (code.wait_for(Queue::kCheckInterval) != std::future_status::ready) {
      queue_.check_progress(start);
    }
    return code.get();
  }

  bool reaches(const Backend& peer) const override {
    const auto* other = dynamic_cast<const CardBackend*>(&peer);
    return other && are_peers(card_, other->card_);
  }

  int64_t page_bytes() const override { return library().shares_blocks ? 2 << 20 : 4 << 10; }

  void* allocate(int64_t bytes) override { return allocate_on(card_, bytes); }

  void free(void* address, int64_t /*bytes*/) override {
    // An engine that met unmapped memory would end the use of every card.
    if (!queue_.has_stray_copies()) library().hsa_amd_memory_pool_free(address);
  }

  std::shared_ptr<void> allocate_pinned(int64_t bytes) override {
    auto memory = std::make_shared<PoolMemory>();
    hsa::allocate_pinned(card_, bytes, *memory);
    return {memory, memory->get()};
  }

  void launch(const LoadedKernel& kernel, std::span<void* const> arguments) override {
    const auto& code = static_cast<const CodeObject&>(kernel);
    queue_.dispatch(code.packet(), arguments, code.argument_bytes());
  }

  void copy(void* to, const void* from, int64_t bytes) override {
    uintptr_t address_bits = reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from);
    for (const Piece& piece : copier_.pieces(bytes, address_bits)) {
      queue_.dispatch(piece.packet, piece.arguments({to, const_cast<void*>(from)}),
                      piece.argument_bytes);
    }
  }

  bool takes_batches() const override { return true; }

  std::unique_ptr<Batch> prepare(const std::vector<Command>& commands) override {
    return std::make_unique<Packets>(queue_, copier_, commands);
  }

  std::vector<Interval> time(const std::vector<Command>& commands,
                             std::span<void* const> addresses) override {
    return timer_.time(queue_, copier_, commands, addresses);
  }
  Timings start_timing(const std::vector<Command>& commands,
                       std::span<void* const> addresses) override {
    return timer_.start(queue_, copier_, commands, addresses);
  }

  void write(void* to, const void* from, int64_t bytes) override {
    engines_.upload(to, from, bytes, queue_.mark());
  }

  void read(void* to, const void* from, int64_t bytes) override {
    queue_.synchronize();
    staging_.read(to, from, bytes);
  }

  void fetch(void* to, const Backend& peer, const void* from, int64_t bytes) override {
    const Card& source = working_card(peer);
    queue_.synchronize();
    staging_.fetch(to, source, from, bytes);
  }

  CopyQueues* copy_queues() override { return this; }

  void when_done(Event::Callback callback) override { queue_.when_done(std::move(callback)); }
  void drain() override {
    queue_.drain();
    engines_.drain();  // The queue's callbacks may have started downloads.
  }
  void abandon(const Error& reason) override {
    // Without preemption the driver would reset the card, under the desktop and all other users.
    if (preempts_) queue_.abandon(reason);
  }
  void resume() override { queue_.resume(); }

 private:
  SignalPtr mark() override { return queue_.mark(); }
  void await(std::span<const SignalPtr> signals) override { queue_.await(signals); }
  void throw_if_stopped() const override { queue_.throw_if_stopped(); }

  void upload(void* to, const void* from, int64_t bytes, const SignalPtr& after) override {
    engines_.upload(to, from, bytes, after);
  }

  SignalPtr fetch(void* to, const Backend& peer, const void* from, int64_t bytes,
                  const Signals& after) override {
    return engines_.fetch(to, working_card(peer), from, bytes, after);
  }

  void download(void* to, const void* from, int64_t bytes, Event::Callback callback) override {
    engines_.download(to, from, bytes, std::move(callback));
  }

  // The copy engine of a failed source never answers, and this card would time out.
  static const Card& working_card(const Backend& peer) {
    const auto& source = static_cast<const CardBackend&>(peer);
    source.queue_.throw_if_failed();
    return source.card_;
  }

  const Card card_;
  const compiler::Target target_;
  const DeviceInfo info_;
  const bool preempts_ = driver_preempts();
  Copier copier_{*this};
  Timer timer_{card_};
  Queue queue_;
  Staging staging_;
  Engines engines_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const Card& card, int hardware_id, const Options& options) {
  if (!card.memory.handle || !card.pinned_memory.handle) {
    fail(ErrorCode::FailedPrecondition, "AMD's runtime offers no pool of ",
         card.memory.handle ? "host" : "device", " memory for it");
  }
  return std::make_unique<CardBackend>(card, hardware_id, options);
}

}  // namespace kermes::runtime::hsa
