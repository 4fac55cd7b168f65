#include "runtime/executor/loader.h"

#include "runtime/executor/autotune.h"
#include "runtime/executor/kernel_cache.h"
#include "runtime/memory/allocator.h"
#include "support/thread_pool.h"

namespace kermes::runtime {
namespace {

using compiler::KernelCodePtr;

class DeviceLoader final : public compiler::Loader {
 public:
  explicit DeviceLoader(Device& device) : device_(device) {}

  KernelCodePtr find(std::string_view signature) override {
    std::optional<ReadyKernel> kernel = device_.kernels().find(signature);
    if (kernel) hold(*kernel);
    return kernel ? kernel->code : nullptr;
  }

  bool has_lapack() override { return device_.backend().opens_lapack(device_.options().lapack); }

  void load(const plan::Fusion& fusion, const KernelCodePtr& code) override {
    ReadyKernel kernel{code, fusion.anchor == plan::Anchor::Lapack
                                 ? device_.backend().load_call(*fusion.body->results[0].op)
                                 : load(code->binary)};
    device_.kernels().insert(kernel);
    hold(kernel);
  }

  std::optional<int> fastest(const plan::Fusion& fusion,
                             std::span<const compiler::Binary> choices) override {
    std::vector<KernelPtr> kernels;
    for (const compiler::Binary& binary : choices) kernels.push_back(load(binary));
    return find_fastest(device_, fusion, kernels);
  }

  // Each of its kernels must have been found or loaded.
  LoadedProgram finish(compiler::Compiled compiled) const {
    std::vector<KernelPtr> kernels;
    for (const KernelCodePtr& code : compiled.code.kernels)
      kernels.push_back(held_.at(code->signature));
    return {std::move(compiled), std::move(kernels)};
  }

 private:
  // The device's cache may drop a kernel at any time.
  void hold(const ReadyKernel& kernel) {
    std::lock_guard lock(mutex_);
    held_.emplace(kernel.code->signature, kernel.loaded);
  }

  KernelPtr load(const compiler::Binary& binary) {
    try {
      return device_.backend().load(binary);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::ResourceExhausted) throw;
    }
    device_.allocator().trim();  // Code needs the memory that arrays have left in the cache.
    return device_.backend().load(binary);
  }

  Device& device_;
  std::mutex mutex_;
  std::unordered_map<std::string, KernelPtr> held_;  // By signature.
};

}  // namespace

LoadedProgram compile(Device& device, std::string_view bytes, compiler::Request request) {
  DeviceLoader loader(device);
  request.loader = &loader;
  return loader.finish(
      compiler::compile(device.backend().target(), device.options(), bytes, request));
}

LoadedProgram compile(Device& device, ir::Program program) {
  DeviceLoader loader(device);
  return loader.finish(compiler::compile(device.backend().target(), device.options(),
                                         std::move(program), {.loader = &loader}));
}

LoadedProgram load(Device& device, compiler::Compiled compiled) {
  DeviceLoader loader(device);
  const std::vector<KernelCodePtr>& kernels = compiled.code.kernels;
  run_jobs(std::ssize(kernels), [&](int64_t i) {
    if (!loader.find(kernels[i]->signature)) loader.load(compiled.plan.fusions[i], kernels[i]);
  });
  return loader.finish(std::move(compiled));
}

}  // namespace kermes::runtime
