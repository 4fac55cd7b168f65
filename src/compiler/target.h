// What programs are compiled for. It needs no device, so the card may be in another machine.
#pragma once

#include <span>
#include <variant>

#include "codegen/dump.h"
#include "kernel/hardware.h"
#include "kernel/kernel.h"
#include "passes/pipeline.h"
#include "plan/plan.h"

namespace kermes::compiler {

// A kernel's machine code, and all that a back end needs to launch it.
struct Binary {
  std::string name;
  int64_t groups = 1;
  int threads = 1;
  int64_t scratch_bytes = 0;  // The shared arrays of one group, unless the code says so itself.
  std::string code;           // An object file, an AMD code object, or PTX.
};

// Safe to use from many threads at once.
class Target {
 public:
  explicit Target(kernel::Cpu cpu) : processor_(std::move(cpu)) {}
  explicit Target(kernel::Gpu gpu) : processor_(std::move(gpu)) {}
  static Target named(std::string_view name);  // "host", or a row of the table of cards.

  const kernel::Gpu* gpu() const { return std::get_if<kernel::Gpu>(&processor_); }
  std::string name() const { return gpu() ? gpu()->name : "host"; }
  // Code runs on any target with the same `processor`; with the same `tuning` it is the same code.
  std::string processor() const;
  std::string tuning() const;

  passes::Options pass_options(bool deterministic) const;
  plan::Plan plan(const ir::Program& optimized) const;
  // How many kernels a fusion has to choose from. The first is reckoned to be the fastest.
  int choices(const plan::Fusion& fusion) const;
  kernel::Kernel schedule(const plan::Fusion& fusion, int choice = 0) const;
  Binary generate(const kernel::Kernel& kernel, const codegen::Dump& dump = nullptr) const;
  // One file that holds them all, which only `dump` receives.
  void generate_together(std::span<const kernel::Kernel> kernels, const codegen::Dump& dump) const;

 private:
  const kernel::Cpu& cpu() const { return std::get<kernel::Cpu>(processor_); }

  std::variant<kernel::Cpu, kernel::Gpu> processor_;
};

}  // namespace kermes::compiler
