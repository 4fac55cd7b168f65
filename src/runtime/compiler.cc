#include "runtime/compiler.h"

#include <cfenv>
#include <chrono>

#include "import/import.h"
#include "ir/printer.h"
#include "passes/pipeline.h"
#include "runtime/dump_folder.h"
#include "runtime/kernel_cache.h"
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

// jaxlib compiles on threads that flush denormals, which would turn a denormal constant into zero.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;
  ~DefaultFloatEnvironment() { std::fesetenv(&callers_); }

 private:
  std::fenv_t callers_{};
};

ir::Program optimize(const ir::Program& program, const Backend& backend, DumpFolder& dump) {
  passes::Options options = backend.target().pass_options();
  std::string last;
  if (dump) {
    options.observe = [&](std::string_view pass, const ir::Program& result) {
      std::string text = to_string(result);
      if (text != last) dump.write_stage(cat(pass, ".ir"), text);
      last = std::move(text);
    };
    options.observe("import", program);
  }
  return passes::optimize(program, options);
}

std::string_view extension(codegen::Stage stage) {
  if (stage == codegen::Stage::Llvm) return ".ll";
  return stage == codegen::Stage::Assembly ? ".s" : ".o";
}

KernelPtr compile_kernel(const plan::Fusion& fusion, Backend& backend, const DumpFolder& dump) {
  try {
    const Target& target = backend.target();
    kernel::Kernel kernel = target.schedule(fusion);
    if (!dump) return backend.load(target.generate(kernel));
    dump.write_kernel(cat(fusion.name, ".kernel"), to_string(kernel));
    return backend.load(
        target.generate(kernel, [&](codegen::Stage stage, std::string_view contents) {
          dump.write_kernel(cat(fusion.name, extension(stage)), contents);
        }));
  } catch (const Error& error) {
    fail(error.code(), error.what(), " (in kernel ", fusion.name,
         fusion.location ? cat(", from ", *fusion.location) : "", ')');
  }
}

// Returns how many were not in the cache. A dump is to be complete, so then none counts as cached.
size_t load_kernels(Compiled& compiled, Device& device, const DumpFolder& dump) {
  const std::vector<plan::Fusion>& fusions = compiled.plan.fusions;
  std::vector<std::pair<size_t, std::string>> missing;
  for (const plan::Fusion& fusion : fusions) {
    std::string signature = plan::signature(fusion);
    KernelPtr cached = dump ? nullptr : device.kernels().find(signature);
    if (!cached) missing.emplace_back(compiled.kernels.size(), std::move(signature));
    compiled.kernels.push_back(std::move(cached));
  }
  run_jobs(std::ssize(missing), [&](int64_t job) {
    auto& [fusion, signature] = missing[job];
    compiled.kernels[fusion] = compile_kernel(fusions[fusion], device.backend(), dump);
    device.kernels().insert(std::move(signature), compiled.kernels[fusion]);
  });
  return missing.size();
}

Compiled compile(Device& device, ir::Program program, DumpFolder& dump, Stopwatch watch) {
  Compiled compiled{.program = std::move(program)};
  if (dump) dump.add_name(compiled.program.name);
  double reading = watch.lap();

  ir::Program optimized = optimize(compiled.program, device.backend(), dump);
  double passes = watch.lap();

  compiled.plan = plan::make_plan(optimized);
  if (dump) dump.write_stage("plan.txt", to_string(compiled.plan));
  double planning = watch.lap();

  size_t fresh = load_kernels(compiled, device, dump);
  log(LogLevel::Info, "compiled ", compiled.program.name, ": reading ", reading, " ms, passes ",
      passes, " ms, planning ", planning, " ms, ", compiled.kernels.size(), " kernels (", fresh,
      " new) ", watch.lap(), " ms; ", compiled.plan.temporary_bytes, " temporary bytes");
  return compiled;
}

}  // namespace

Compiled compile(Device& device, std::string_view bytes) {
  DefaultFloatEnvironment environment;
  DumpFolder dump(device.options().dump_dir);
  if (dump) dump.write_stage("input.mlir", bytes);
  Stopwatch watch;
  return compile(device, import::read_program(bytes), dump, watch);
}

Compiled compile(Device& device, ir::Program program) {
  DumpFolder dump(device.options().dump_dir);
  return compile(device, std::move(program), dump, {});
}

}  // namespace kermes::runtime
