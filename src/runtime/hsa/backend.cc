#include "runtime/hsa/backend.h"

#include <future>

#include "kernel/builder.h"
#include "runtime/hsa/code_object.h"
#include "runtime/hsa/staging.h"

namespace kermes::runtime::hsa {
namespace {

constexpr int64_t kLongestCopy = 1 << 28;  // In elements, for one launch.

// A thread copies one element. It checks no bound: the launch cuts the last workgroup short.
kernel::Kernel copy_kernel(ir::ElementType element) {
  constexpr int kThreads = 256;
  kernel::Builder builder(cat("copy_", element), ir::ElementType::I32);
  kernel::ArrayRef to = builder.argument("to", element, kLongestCopy);
  kernel::ArrayRef from = builder.argument("from", element, kLongestCopy);
  ir::Index group = builder.group_id(kLongestCopy / kThreads);
  ir::Index offset = group * kThreads + builder.thread_id(kThreads);
  builder.store(to, offset, builder.load(from, offset));
  return builder.finish();
}

kernel::Gpu describe_gpu(const Card& card) {
  kernel::Gpu gpu = kernel::find_gpu(card.target);
  gpu.compute_units = static_cast<int>(card.compute_units);
  return gpu;
}

class CardBackend final : public Backend {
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
        staging_(card_, queue_) {}

  const DeviceInfo& info() const override { return info_; }
  const Target& target() const override { return target_; }

  KernelPtr load(const Binary& binary) override {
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

  int64_t page_bytes() const override { return library().shares_blocks ? 2 << 20 : 4 << 10; }

  void* allocate(int64_t bytes) override { return allocate_on(card_, bytes); }

  void free(void* address, int64_t /*bytes*/) override {
    library().hsa_amd_memory_pool_free(address);
  }

  void launch(const LoadedKernel& kernel, std::span<void* const> arguments) override {
    const auto& code = static_cast<const CodeObject&>(kernel);
    queue_.dispatch(code.packet(), arguments, code.argument_bytes());
  }

  // By a kernel, which keeps its place in the queue without a wait on the host.
  void copy(void* to, const void* from, int64_t bytes) override {
    bool words =
        (reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from) | bytes) % 4 == 0;
    ir::ElementType element = words ? ir::ElementType::U32 : ir::ElementType::U8;
    KernelPtr& copier = words ? word_copier_ : byte_copier_;
    if (!copier) copier = load(target_.generate(copy_kernel(element)));

    const auto& code = static_cast<const CodeObject&>(*copier);
    hsa_kernel_dispatch_packet_t packet = code.packet();
    int64_t size = ir::byte_size(element);
    for (int64_t offset = 0; offset < bytes; offset += kLongestCopy * size) {
      packet.grid_size_x = std::min(kLongestCopy, (bytes - offset) / size);
      std::array<void*, 2> arguments = {static_cast<char*>(to) + offset,
                                        static_cast<char*>(const_cast<void*>(from)) + offset};
      queue_.dispatch(packet, arguments, code.argument_bytes());
    }
  }

  void write(void* to, const void* from, int64_t bytes) override {
    staging_.write(to, from, bytes);
  }
  void read(void* to, const void* from, int64_t bytes) override { staging_.read(to, from, bytes); }
  void when_done(Event::Callback callback) override { queue_.when_done(std::move(callback)); }
  void drain() override { queue_.drain(); }
  void abandon(const Error& reason) override { queue_.abandon(reason); }
  void resume() override { queue_.resume(); }

 private:
  const Card card_;
  const Target target_;
  const DeviceInfo info_;
  KernelPtr word_copier_, byte_copier_;  // Compiled when first needed.
  Queue queue_;
  Staging staging_;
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
