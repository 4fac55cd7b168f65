#include "runtime/executor/loader.h"

#include <atomic>
#include <chrono>

#include "compiler/disk_cache.h"
#include "compiler/dump_folder.h"
#include "import/import.h"
#include "ir/printer.h"
#include "partition/partition.h"
#include "passes/pipeline.h"
#include "runtime/executor/autotune.h"
#include "runtime/executor/kernel_cache.h"
#include "runtime/memory/allocator.h"
#include "support/float_modes.h"
#include "support/thread_pool.h"

namespace kermes::runtime {
namespace {

class Stopwatch {
 public:
  // Milliseconds since the last lap.
  double lap() {
    Clock::time_point start = std::exchange(start_, Clock::now());
    return std::chrono::duration_cast<std::chrono::microseconds>(start_ - start).count() / 1e3;
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

std::string_view extension(codegen::Stage stage) {
  if (stage == codegen::Stage::Llvm) return ".ll";
  return stage == codegen::Stage::Assembly ? ".s" : ".o";
}

// One program's way through the stages.
class Compilation {
 public:
  Compilation(const compiler::Target& target, const Options& options, bool deterministic,
              Device* device = nullptr)
      : target_(target),
        options_(options),
        deterministic_(deterministic || options.deterministic),
        device_(device),
        dump_(options.dump_dir) {}
  explicit Compilation(Device& device, bool deterministic = false)
      : Compilation(device.backend().target(), device.options(), deterministic, &device) {}

  void reuse(const compiler::MachineCode& code) {
    if (code.processor != target_.processor()) {
      invalid_argument("The executable cannot be loaded: it is for ", code.processor,
                       ", and the device is ", target_.processor(), ". Compile it again");
    }
    for (const compiler::KernelCodePtr& kernel : code.kernels)
      known_.emplace(kernel->signature, kernel);
  }

  Compiled run(std::string_view bytes, const import::DeviceConfig& device_config) {
    if (dump_) dump_.write_stage("input.mlir", bytes);
    ir::Program program = import::read_program(bytes, device_config);
    if (program.devices == 1) return run(std::move(program));
    if (dump_) dump_.write_stage("whole.ir", to_string(program));
    return run(partition::partition(program, device_config.machines));
  }

  Compiled load(Compiled compiled) {
    reuse(compiled.code);
    compiled.kernels.clear();
    for (ReadyKernel& kernel : make_kernels(compiled.plan.fusions)) {
      compiled.kernels.push_back(std::move(kernel.loaded));
    }
    return compiled;
  }

  Compiled run(ir::Program program) {
    Compiled compiled{.program = std::move(program),
                      .code = {target_.processor()},
                      .deterministic = deterministic_};
    if (dump_) dump_.add_name(compiled.program.name);
    double reading = watch_.lap();

    ir::Program optimized = optimize(compiled.program);
    double passes = watch_.lap();

    compiled.plan = target_.plan(optimized);
    if (dump_) dump_.write_stage("plan.txt", to_string(compiled.plan));
    double planning = watch_.lap();

    for (ReadyKernel& kernel : make_kernels(compiled.plan.fusions)) {
      compiled.code.kernels.push_back(std::move(kernel.code));
      compiled.kernels.push_back(std::move(kernel.loaded));
    }
    log(LogLevel::Info, "compiled ", compiled.program.name, ": reading ", reading, " ms, passes ",
        passes, " ms, planning ", planning, " ms, ", compiled.kernels.size(), " kernels (",
        generated_.load(), " new) ", watch_.lap(), " ms; ", compiled.plan.temporary_bytes,
        " temporary bytes");
    return compiled;
  }

 private:
  ir::Program optimize(const ir::Program& program) {
    passes::Options options = target_.pass_options(deterministic_);
    std::string last;
    if (dump_) {
      options.observe = [&](std::string_view pass, const ir::Program& result) {
        std::string text = to_string(result);
        if (text != last) dump_.write_stage(cat(pass, ".ir"), text);
        last = std::move(text);
      };
      options.observe("import", program);
    }
    return passes::optimize(program, options);
  }

  // A dump is to be complete, so with one nothing counts as cached.
  std::vector<ReadyKernel> make_kernels(const std::vector<plan::Fusion>& fusions) {
    std::vector<ReadyKernel> kernels;
    std::vector<std::pair<size_t, std::string>> missing;
    for (const plan::Fusion& fusion : fusions) {
      // Every cache goes by this, so none offers a kernel that was chosen by timing.
      std::string signature = plan::signature(fusion) + (deterministic_ ? "\ndeterministic" : "");
      auto loaded = device_ && !dump_ ? device_->kernels().find(signature) : std::nullopt;
      if (!loaded) missing.emplace_back(kernels.size(), std::move(signature));
      kernels.push_back(loaded.value_or(ReadyKernel{}));
    }
    if (missing.empty()) return kernels;
    compiler::DiskCache disk(options_, target_, autotunes());
    run_jobs(std::ssize(missing), [&](int64_t job) {
      const auto& [i, signature] = missing[job];
      kernels[i] = make_kernel(fusions[i], signature, disk);
    });
    return kernels;
  }

  ReadyKernel make_kernel(const plan::Fusion& fusion, const std::string& signature,
                          const compiler::DiskCache& disk) try {
    ReadyKernel kernel;
    if (!dump_)
      kernel.code = known_.contains(signature) ? known_.at(signature) : disk.find(signature);
    if (!kernel.code) {
      ++generated_;
      std::optional<compiler::Binary> best = generate_best(fusion);
      bool is_best = best.has_value();
      kernel.code = std::make_shared<const compiler::KernelCode>(
          signature, is_best ? *std::move(best) : generate(fusion, 0));
      if (is_best) disk.insert(kernel.code);
    }
    if (device_) {
      kernel.loaded = load(kernel.code->binary);
      device_->kernels().insert(kernel);
    }
    return kernel;
  } catch (const Error& error) {
    fail(error.code(), error.what(), " (in kernel ", fusion.name,
         fusion.location ? cat(", from ", *fusion.location) : "", ')');
  }

  KernelPtr load(const compiler::Binary& binary) {
    try {
      return device_->backend().load(binary);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::ResourceExhausted) throw;
    }
    device_->allocator().trim();  // Code needs the memory that arrays have left in the cache.
    return device_->backend().load(binary);
  }

  bool autotunes() const {
    return options_.autotune && !deterministic_ && device_ && target_.gpu();
  }

  // Nothing if there is a choice to be timed, and that cannot be done now.
  std::optional<compiler::Binary> generate_best(const plan::Fusion& fusion) {
    int choices = autotunes() ? target_.choices(fusion) : 1;
    if (choices == 1) return generate(fusion, 0);
    std::vector<compiler::Binary> binaries;
    std::vector<KernelPtr> kernels;
    for (int choice = 0; choice < choices; ++choice) {
      kernels.push_back(load(binaries.emplace_back(generate(fusion, choice))));
    }
    std::optional<int> fastest = find_fastest(*device_, fusion, kernels);
    if (!fastest) return std::nullopt;
    // Again for a dump, which holds the last that was generated.
    return dump_ ? generate(fusion, *fastest) : std::move(binaries[*fastest]);
  }

  compiler::Binary generate(const plan::Fusion& fusion, int choice) {
    kernel::Kernel kernel = target_.schedule(fusion, choice);
    if (!dump_) return target_.generate(kernel);
    dump_.write_kernel(cat(fusion.name, ".kernel"), to_string(kernel));
    return target_.generate(kernel, [&](codegen::Stage stage, std::string_view contents) {
      dump_.write_kernel(cat(fusion.name, extension(stage)), contents);
    });
  }

  DefaultFloatModes modes_;  // Keeps denormal constants, though the caller may flush them.
  const compiler::Target& target_;
  const Options& options_;
  const bool deterministic_;
  Device* device_;
  compiler::DumpFolder dump_;
  Stopwatch watch_;
  std::unordered_map<std::string_view, compiler::KernelCodePtr> known_;
  std::atomic<int> generated_ = 0;
};

}  // namespace

Compiled compile(Device& device, std::string_view bytes, const import::DeviceConfig& device_config,
                 const compiler::MachineCode* known, bool deterministic) {
  Compilation compilation(device, deterministic);
  if (known) compilation.reuse(*known);
  return compilation.run(bytes, device_config);
}

Compiled compile(Device& device, ir::Program program) {
  return Compilation(device).run(std::move(program));
}

Compiled compile(const compiler::Target& target, const Options& options, std::string_view bytes,
                 const import::DeviceConfig& device_config, bool deterministic) {
  return Compilation(target, options, deterministic).run(bytes, device_config);
}

Compiled load(Device& device, Compiled compiled) {
  Options options = device.options();
  options.dump_dir.clear();
  Compilation compilation(device.backend().target(), options, compiled.deterministic, &device);
  return compilation.load(std::move(compiled));
}

}  // namespace kermes::runtime
