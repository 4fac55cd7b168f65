#include "commands/commands.h"

#include <cmath>

#include "commands/bench.h"
#include "commands/check.h"
#include "commands/compile.h"
#include "commands/explain.h"
#include "commands/npy.h"
#include "commands/run.h"
#include "commands/selftest/selftest.h"
#include "import/import.h"
#include "runtime/backend.h"
#include "runtime/discovery/vendors.h"

namespace kermes::commands {
namespace {

void guard(JobListener& listener, const std::function<void()>& job) {
  try {
    job();
  } catch (const std::bad_alloc&) {
    listener.problem("the host is out of memory");
  } catch (const std::exception& error) {
    listener.problem(error.what());
  }
}

std::optional<codegen::Stage> stage_of(std::string_view emit) {
  if (emit == "ir") return std::nullopt;
  if (emit == "llvm") return codegen::Stage::Llvm;
  return emit == "asm" ? codegen::Stage::Assembly : codegen::Stage::Object;
}

std::vector<Array> read_inputs(std::string_view name, const ir::Program& program,
                               std::span<const File> files) {
  std::vector<ir::Type> types = ir::types_of(program.main->parameters);
  if (program.seeded) types.pop_back();
  if (files.size() != types.size()) {
    invalid_argument(name, " takes ", types.size(), " inputs (", join(types), "), but got ",
                     files.size());
  }
  std::vector<Array> inputs;
  for (File file : files) {
    inputs.push_back(read_npy(file.name, file.contents, types[inputs.size()]));
  }
  return inputs;
}

// Unlike open_devices, this never settles for the host, which would pass whatever ails the card.
runtime::Discovery find_cards(const Options& options) {
  runtime::Discovery found;
  for (const runtime::Vendor& vendor : runtime::vendors()) {
    if (found.devices.empty() && vendor.is_chosen_by(options)) found = vendor.open_cards(options);
  }
  if (found.absence) found.problems.push_back(*found.absence);
  return found;
}

void run_selftest(bool is_quick, SelftestListener& report, JobListener& listener) {
  Options options = read_options();
  options.cache_dir.clear();  // The compiler is under test too.
  Options for_host = options;
  for_host.backend = Options::Backend::Host;
  for_host.visible_devices.reset();
  auto host = runtime::open_devices(for_host)[0];
  runtime::Discovery found = options.backend == Options::Backend::Host
                                 ? runtime::Discovery{.devices = runtime::open_devices(options)}
                                 : find_cards(options);

  SelftestMachine machine{found.driver, found.library, found.library_reason, host->info().kind};
  if (found.devices.empty()) {
    report.machine(machine);
    return listener.problem(cat("there is no card to test: ", join(found.problems, "; ")));
  }
  const runtime::DeviceInfo& info = found.devices[0]->info();
  machine.kind = info.kind;
  machine.compute_units = info.compute_units;
  machine.memory_bytes = info.memory_bytes;
  report.machine(machine);
  for (const runtime::Diagnosis& problem : found.problems) listener.output(to_string(problem));

  std::vector<selftest::Test> tests = selftest::all_tests(
      {found.devices[0], host, {found.devices.begin() + 1, found.devices.end()}, is_quick});
  for (const selftest::Test& test : tests) report.planned(test.group, test.name);
  for (const selftest::Test& test : tests) {
    selftest::Verdict verdict = judge(test, is_quick);
    report.ended(verdict.runs, verdict.failure.value_or(""));
    if (verdict.is_fatal) break;
  }
}

class LibraryCommands final : public Commands {
 public:
  void open_device(JobListener& listener) noexcept override {
    guard(listener, [&] { device_ = runtime::open_devices(read_options())[0]; });
  }

  void check(File program, JobListener& listener) noexcept override {
    guard(listener, [&] {
      for (const std::string& failure :
           commands::check(device_, {program.contents, program.name})) {
        listener.problem(failure);
      }
    });
  }

  void run(File program, std::span<const File> inputs, bool as_npy,
           JobListener& listener) noexcept override {
    guard(listener, [&] {
      auto checked = import::read_checked_program({program.contents, program.name});
      auto outcome =
          commands::run(device_, checked, read_inputs(program.name, checked.program, inputs));
      for (const Array& result : outcome.results) {
        listener.output(as_npy ? write_npy(result) : to_string(result));
      }
      for (const std::string& failure : outcome.failures) listener.problem(failure);
    });
  }

  void compile(File program, std::string_view target, std::string_view emit,
               JobListener& listener) noexcept override {
    guard(listener, [&] {
      auto checked = import::read_checked_program({program.contents, program.name});
      listener.output(commands::compile(checked.program, target, stage_of(emit)));
    });
  }

  void explain(File program, std::string_view target, JobListener& listener) noexcept override {
    guard(listener, [&] {
      auto checked = import::read_checked_program({program.contents, program.name});
      listener.output(commands::explain(checked.program, target));
    });
  }

  void bench(BenchListener& report, JobListener& listener) noexcept override {
    guard(listener, [&] {
      double clock_hz = device_->backend().ratings().clock_hz;
      report.device(device_->info().kind, device_->info().compute_units,
                    clock_hz > 0 ? clock_hz : NAN);
      for (const Workload& workload : workloads()) {
        Measurement found = measure(device_, workload);
        report.result({workload.name, found.shape, found.unit, found.seconds.value_or(NAN),
                       found.value.value_or(NAN), found.peak.value_or(NAN), found.problem,
                       found.estimate.value_or(NAN)});
      }
    });
  }

  void selftest(bool is_quick, SelftestListener& report, JobListener& listener) noexcept override {
    guard(listener, [&] { run_selftest(is_quick, report, listener); });
  }

 private:
  std::shared_ptr<runtime::Device> device_;
};

}  // namespace
}  // namespace kermes::commands

extern "C" [[gnu::visibility("default")]] kermes::commands::Commands* kermes_commands() noexcept {
  return new (std::nothrow) kermes::commands::LibraryCommands;
}
