#include "runtime/host/backend.h"

#include <atomic>
#include <chrono>
#include <cstring>
#include <map>
#include <mutex>

#include "codegen/host/compile.h"
#include "runtime/command.h"
#include "runtime/host/lapack/call.h"
#include "runtime/host/pages.h"
#include "support/arithmetic.h"
#include "support/thread_pool.h"

namespace kermes::runtime::host {
namespace {

constexpr int64_t kCopyPiece = 128 << 10;  // Several microseconds' worth.

struct Machine {
  kernel::Cpu cpu = codegen::host::detect_cpu();
  ThreadPool pool{cpu.threads};
};

// Never destroyed, since other threads may still be at work when the process exits.
Machine& machine() {
  static auto* machine = new Machine;
  return *machine;
}

struct HostKernel : LoadedKernel {
  explicit HostKernel(const compiler::Binary& binary)
      : function(std::in_place, binary.code, binary.name),
        groups(binary.groups),
        scratch_bytes(binary.scratch_bytes) {}
  explicit HostKernel(const ir::Op& op) : call(op) {}

  std::optional<codegen::host::Function> function;
  std::optional<lapack::Call> call;  // In place of a function.
  int64_t groups = 1, scratch_bytes = 0;
};

class HostBackend final : public Backend {
 public:
  HostBackend(int hardware_id, std::shared_ptr<Device> card)
      : card_(std::move(card)),
        info_{.kind = cat("host ", cpu_.name),
              .target = "host",
              .hardware_id = hardware_id,
              .compute_units = cpu_.threads,
              .memory_bytes = physical_memory(),
              .is_host = true} {}

  ~HostBackend() override { free_scratch(); }

  const DeviceInfo& info() const override { return info_; }
  const compiler::Target& target() const override { return target_; }
  KernelPtr load(const compiler::Binary& binary) override {
    return std::make_shared<HostKernel>(binary);
  }
  bool opens_lapack(const std::string& path) override { return lapack::open(path); }
  KernelPtr load_call(const ir::Op& op) override { return std::make_shared<HostKernel>(op); }
  bool reaches(const Backend& peer) const override { return peer.info().is_host; }

  int64_t page_bytes() const override { return page_size(); }

  void* allocate(int64_t bytes) override try {
    if (!card_) return map_pages(bytes);
    std::shared_ptr<void> block = card_->backend().allocate_pinned(bytes);
    std::lock_guard lock(pinning_);
    return pinned_.emplace(block.get(), block).first->first;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::ResourceExhausted) throw;
    return nullptr;
  }

  void free(void* address, int64_t bytes) override {
    if (!card_) return unmap_pages(address, bytes);
    std::lock_guard lock(pinning_);
    pinned_.erase(address);
  }

  void launch(const LoadedKernel& loaded, std::span<void* const> arguments) override {
    const auto& kernel = static_cast<const HostKernel&>(loaded);
    if (kernel.call) return kernel.call->run(arguments, pool_, abandoned_);
    if (kernel.scratch_bytes > scratch_each_) grow_scratch(kernel.scratch_bytes);
    if (kernel.groups == 1) return kernel.function->entry(arguments.data(), 0, scratch_);
    pool_.run(kernel.groups, [entry = kernel.function->entry, table = arguments.data(), this](
                                 int64_t begin, int64_t end, int thread) {
      char* scratch = scratch_ + thread * scratch_each_;
      for (int64_t group = begin; group < end && !abandoned_; ++group) entry(table, group, scratch);
    });
  }

  void copy(void* to, const void* from, int64_t bytes) override {
    pool_.run(ceil_div(bytes, kCopyPiece), [=](int64_t begin, int64_t end, int /*thread*/) {
      int64_t offset = begin * kCopyPiece;
      std::memcpy(static_cast<char*>(to) + offset, static_cast<const char*>(from) + offset,
                  std::min(end * kCopyPiece, bytes) - offset);
    });
  }

  std::vector<Interval> time(const std::vector<Command>& commands,
                             std::span<void* const> addresses) override {
    using Clock = std::chrono::steady_clock;
    std::vector<Interval> intervals(commands.size());
    auto now = [origin = Clock::now()] {
      return std::chrono::duration<double>(Clock::now() - origin).count();
    };
    for (size_t i = 0; i < commands.size(); ++i) {
      intervals[i].start = now();
      run_command(*this, commands[i], addresses);
      intervals[i].end = now();
    }
    return intervals;
  }

  void write(void* to, const void* from, int64_t bytes) override { copy(to, from, bytes); }
  void read(void* to, const void* from, int64_t bytes) override { copy(to, from, bytes); }
  void fetch(void* to, const Backend& /*peer*/, const void* from, int64_t bytes) override {
    copy(to, from, bytes);
  }
  void when_done(Event::Callback callback) override { callback(nullptr); }
  void drain() override {}
  void abandon(const Error& /*reason*/) override { abandoned_ = true; }
  void resume() override { abandoned_ = false; }

 private:
  void grow_scratch(int64_t bytes) {
    int64_t each = round_up(bytes, page_size());
    void* pages = map_pages(each * pool_.threads());
    if (!pages) {
      fail(ErrorCode::ResourceExhausted, "launch: the host has no room for ", bytes,
           " bytes of scratch memory for each of ", pool_.threads(), " threads");
    }
    free_scratch();
    scratch_ = static_cast<char*>(pages);
    scratch_each_ = each;
  }

  void free_scratch() {
    if (scratch_) unmap_pages(scratch_, scratch_each_ * pool_.threads());
  }

  const std::shared_ptr<Device> card_;
  std::mutex pinning_;
  std::map<void*, std::shared_ptr<void>> pinned_;
  const kernel::Cpu& cpu_ = machine().cpu;
  const compiler::Target target_{cpu_};
  ThreadPool& pool_ = machine().pool;
  const DeviceInfo info_;
  char* scratch_ = nullptr;  // A part for each of the pool's threads.
  int64_t scratch_each_ = 0;
  std::atomic<bool> abandoned_ = false;
};

}  // namespace

std::unique_ptr<Backend> make_backend(int hardware_id, std::shared_ptr<Device> card) {
  return std::make_unique<HostBackend>(hardware_id, std::move(card));
}

}  // namespace kermes::runtime::host
