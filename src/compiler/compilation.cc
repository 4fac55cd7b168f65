#include "compiler/compilation.h"

#include <atomic>
#include <chrono>

#include "compiler/disk_cache.h"
#include "compiler/dump_folder.h"
#include "import/import.h"
#include "ir/printer.h"
#include "partition/partition.h"
#include "passes/expand_composites.h"
#include "support/error.h"
#include "support/float_modes.h"
#include "support/log.h"
#include "support/thread_pool.h"

namespace kermes::compiler {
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
  Compilation(const Target& target, const Options& options, const Request& request)
      : target_(target),
        options_(options),
        deterministic_(request.deterministic || options.deterministic),
        needs_code_(request.needs_code),
        loader_(request.loader),
        dump_(options.dump_dir) {
    if (!request.known) return;
    if (request.known->processor != target.processor()) {
      invalid_argument("The executable cannot be loaded: it is for ", request.known->processor,
                       ", and the device is ", target.processor(), ". Compile it again");
    }
    for (const KernelCodePtr& kernel : request.known->kernels)
      known_.emplace(kernel->signature, kernel);
  }

  Compiled run(std::string_view bytes, const import::DeviceConfig& device_config) {
    if (dump_) dump_.write_stage("input.mlir", bytes);
    ir::Program program = import::read_program(bytes, device_config);
    if (program.devices == 1) return run(std::move(program));
    program = passes::expand_composites(std::move(program), pass_options());
    if (dump_) dump_.write_stage("whole.ir", to_string(program));
    return run(partition::partition(program, device_config.machines));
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
    if (!needs_code_) return compiled;

    compiled.code.kernels = make_kernels(compiled.plan.fusions);
    log(LogLevel::Info, "compiled ", compiled.program.name, ": reading ", reading, " ms, passes ",
        passes, " ms, planning ", planning, " ms, ", compiled.code.kernels.size(), " kernels (",
        generated_.load(), " new) ", watch_.lap(), " ms; ", compiled.plan.temporary_bytes,
        " temporary bytes");
    return compiled;
  }

 private:
  passes::Options pass_options() const {
    passes::Options options = target_.pass_options(deterministic_);
    if (loader_) options.has_lapack = [this] { return loader_->has_lapack(); };
    return options;
  }

  ir::Program optimize(const ir::Program& program) {
    passes::Options options = pass_options();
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
  std::vector<KernelCodePtr> make_kernels(const std::vector<plan::Fusion>& fusions) {
    std::vector<KernelCodePtr> kernels;
    std::vector<std::pair<size_t, std::string>> missing;
    for (const plan::Fusion& fusion : fusions) {
      // Every cache is keyed by this, so a deterministic program gets no autotuned kernel.
      std::string signature = plan::signature(fusion) + (deterministic_ ? "\ndeterministic" : "");
      kernels.push_back(loader_ && !dump_ ? loader_->find(signature) : nullptr);
      if (!kernels.back()) missing.emplace_back(kernels.size() - 1, std::move(signature));
    }
    if (missing.empty()) return kernels;
    DiskCache disk(options_, target_, autotunes());
    run_jobs(std::ssize(missing), [&](int64_t job) {
      const auto& [i, signature] = missing[job];
      kernels[i] = make_kernel(fusions[i], signature, disk);
    });
    return kernels;
  }

  KernelCodePtr make_kernel(const plan::Fusion& fusion, const std::string& signature,
                            const DiskCache& disk) try {
    KernelCodePtr kernel;
    if (fusion.anchor == plan::Anchor::Lapack) {
      kernel = std::make_shared<const KernelCode>(signature, Binary{.name = fusion.name});
    } else if (!dump_) {
      kernel = known_.contains(signature) ? known_.at(signature) : disk.find(signature);
    }
    if (!kernel) {
      ++generated_;
      std::optional<Binary> best = generate_best(fusion);
      bool is_best = best.has_value();
      kernel = std::make_shared<const KernelCode>(signature,
                                                  is_best ? *std::move(best) : generate(fusion, 0));
      if (is_best) disk.insert(kernel);
    }
    if (loader_) loader_->load(fusion, kernel);
    return kernel;
  } catch (const Error& error) {
    fail(error.code(), error.what(), " (in kernel ", fusion.name,
         fusion.location ? cat(", from ", *fusion.location) : "", ')');
  }

  bool autotunes() const {
    return options_.autotune && !deterministic_ && loader_ && target_.gpu();
  }

  // Nothing if there is a choice to be timed, and that cannot be done now.
  std::optional<Binary> generate_best(const plan::Fusion& fusion) {
    int choices = autotunes() ? target_.choices(fusion) : 1;
    if (choices == 1) return generate(fusion, 0);
    std::vector<Binary> binaries;
    for (int choice = 0; choice < choices; ++choice) binaries.push_back(generate(fusion, choice));
    std::optional<int> fastest = loader_->fastest(fusion, binaries);
    if (!fastest) return std::nullopt;
    // A dump holds the kernel that was generated last, so generate the winner again.
    return dump_ ? generate(fusion, *fastest) : std::move(binaries[*fastest]);
  }

  Binary generate(const plan::Fusion& fusion, int choice) {
    kernel::Kernel kernel = target_.schedule(fusion, choice);
    if (!dump_) return target_.generate(kernel);
    dump_.write_kernel(cat(fusion.name, ".kernel"), to_string(kernel));
    return target_.generate(kernel, [&](codegen::Stage stage, std::string_view contents) {
      dump_.write_kernel(cat(fusion.name, extension(stage)), contents);
    });
  }

  DefaultFloatModes modes_;  // Keeps denormal constants, though the caller may flush them.
  const Target& target_;
  const Options& options_;
  const bool deterministic_, needs_code_;
  Loader* loader_;
  DumpFolder dump_;
  Stopwatch watch_;
  std::unordered_map<std::string_view, KernelCodePtr> known_;
  std::atomic<int> generated_ = 0;
};

}  // namespace

Compiled compile(const Target& target, const Options& options, std::string_view bytes,
                 const Request& request) {
  return Compilation(target, options, request).run(bytes, request.device_config);
}

Compiled compile(const Target& target, const Options& options, ir::Program program,
                 const Request& request) {
  return Compilation(target, options, request).run(std::move(program));
}

}  // namespace kermes::compiler
