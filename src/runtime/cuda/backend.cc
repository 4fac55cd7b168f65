#include "runtime/cuda/backend.h"

#include <algorithm>

#include "runtime/cuda/graph.h"
#include "runtime/cuda/staging.h"
#include "runtime/cuda/timer.h"

namespace kermes::runtime::cuda {
namespace {

class CardBackend final : public Backend {
 public:
  CardBackend(const Card& card, int hardware_id, const Options& options)
      : device_(card.device),
        context_(Context::of(card.device)),
        target_(card.gpu),
        info_{.kind = cat(card.gpu.name, ' ', card.product),
              .target = card.gpu.name,
              .hardware_id = hardware_id,
              .compute_units = card.gpu.compute_units,
              .memory_bytes = card.memory_bytes},
        cubins_(context_, card.gpu.name, options),
        queue_(context_, options.timeout),
        staging_(queue_) {}

  const DeviceInfo& info() const override { return info_; }
  const compiler::Target& target() const override { return target_; }

  Ratings ratings() const override {
    auto query = [this](CUdevice_attribute attribute) {
      int value = 0;
      library().cuDeviceGetAttribute(&value, attribute, device_);
      return value;
    };
    return {.chip = cat("sm_", query(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                        query(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)),
            .clock_hz = 1e3 * query(CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
            .memory_clock_hz = 1e3 * query(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE),
            .memory_bits = query(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)};
  }

  KernelPtr load(const compiler::Binary& binary) override {
    if (binary.scratch_bytes > target_.gpu()->shared_bytes) {
      fail(ErrorCode::FailedPrecondition, "load: kernel ", binary.name, " needs more shared memory",
           " than ", info_.kind, " has. Compile the program on this card");
    }
    return std::make_shared<Module>(context_, cubins_, binary);
  }

  bool reaches(const Backend& peer) const override {
    const auto* other = dynamic_cast<const CardBackend*>(&peer);
    return other && context_.is_peer_of(other->context_);
  }

  int64_t page_bytes() const override { return 2 << 20; }

  std::shared_ptr<void> allocate_pinned(int64_t bytes) override {
    auto memory = std::make_shared<Owned<void*, &Library::cuMemFreeHost>>(context_);
    KERMES_CUDA(context_, cuMemHostAlloc, memory->receiver(), bytes, 0);
    return {memory, memory->get()};
  }

  void* allocate(int64_t bytes) override {
    // The driver needs room of its own later: for graphs, and for the spills of a new kernel.
    constexpr size_t kLeftToTheDriver = 256 << 20;
    size_t available = 0, total = 0;
    KERMES_CUDA(context_, cuMemGetInfo, &available, &total);
    if (bytes + kLeftToTheDriver > available) return nullptr;
    CUdeviceptr address = 0;
    CUresult result = context_.attempt(&Library::cuMemAlloc, &address, bytes);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
    check(result, "cuMemAlloc");
    return reinterpret_cast<void*>(address);
  }

  void free(void* address, int64_t /*bytes*/) override {
    context_.release(&Library::cuMemFree, on_card(address));
  }

  void launch(const LoadedKernel& kernel, std::span<void* const> arguments) override {
    const CUDA_KERNEL_NODE_PARAMS& shape = static_cast<const Module&>(kernel).shape();
    queue_.submit([&](CUstream stream) {
      KERMES_CUDA(context_, cuLaunchKernel, shape.func, shape.gridDimX, 1, 1, shape.blockDimX, 1, 1,
                  shape.sharedMemBytes, stream, point_to(arguments, pointers_), nullptr);
    });
  }

  // Either side may be an offloaded array, in the host's pinned memory.
  void copy(void* to, const void* from, int64_t bytes) override {
    queue_.submit([&](CUstream stream) {
      KERMES_CUDA(context_, cuMemcpyAsync, on_card(to), on_card(from), bytes, stream);
    });
  }

  // A timeout counts from the end of the last kernel, which a graph would hide.
  bool takes_batches() const override { return !queue_.has_timeout(); }

  std::unique_ptr<Batch> prepare(const std::vector<Command>& commands) override {
    if (!copier_ && !std::ranges::all_of(commands, &Command::kernel)) {
      copier_ = std::make_unique<Module>(context_, cubins_, copy_kernel());
    }
    return std::make_unique<Graph>(queue_, commands, copier_.get());
  }

  std::vector<Interval> time(const std::vector<Command>& commands,
                             std::span<void* const> addresses) override {
    return timer_.time(*this, commands, addresses);
  }
  Timings start_timing(const std::vector<Command>& commands,
                       std::span<void* const> addresses) override {
    return timer_.start(*this, commands, addresses);
  }

  void write(void* to, const void* from, int64_t bytes) override {
    staging_.write(to, from, bytes);
  }
  void read(void* to, const void* from, int64_t bytes) override { staging_.read(to, from, bytes); }

  void fetch(void* to, const Backend& peer, const void* from, int64_t bytes) override {
    const Context& source = static_cast<const CardBackend&>(peer).context_;
    // The driver would report the source's failure as this card's.
    source.throw_if_failed();
    if (&source == &context_) {
      copy(to, from, bytes);
    } else {
      queue_.submit([&](CUstream stream) {
        KERMES_CUDA(context_, cuMemcpyPeerAsync, on_card(to), context_.handle(), on_card(from),
                    source.handle(), bytes, stream);
      });
    }
    queue_.wait(queue_.mark());
  }

  void when_done(Event::Callback callback) override { queue_.when_done(std::move(callback)); }
  void drain() override { queue_.drain(); }

 private:
  const CUdevice device_;
  Context& context_;
  const compiler::Target target_;
  const DeviceInfo info_;
  const Cubins cubins_;
  std::unique_ptr<Module> copier_;  // Loaded when first needed.
  std::vector<void*> pointers_;
  Queue queue_;
  Staging staging_;
  Timer timer_{queue_};
};

}  // namespace

std::unique_ptr<Backend> make_backend(const Card& card, int hardware_id, const Options& options) {
  return std::make_unique<CardBackend>(card, hardware_id, options);
}

}  // namespace kermes::runtime::cuda
