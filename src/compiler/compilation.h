// The compiler's driver: from a program's bytes to a plan and its machine code. It needs no device.
#pragma once

#include "compiler/machine_code.h"
#include "import/device_config.h"
#include "support/options.h"

namespace kermes::compiler {

struct Compiled {
  ir::Program program;  // As it was read, and partitioned.
  plan::Plan plan;
  MachineCode code;            // A kernel for each fusion.
  bool deterministic = false;  // It gives the same bits in every run.
};

// What a device adds to a compilation. These are called from many threads at once.
class Loader {
 public:
  // A kernel that the device has loaded before, or null.
  virtual KernelCodePtr find(std::string_view signature) = 0;
  // Receives each kernel that `find` did not give, as soon as it is ready.
  virtual void load(const plan::Fusion& fusion, const KernelCodePtr& kernel) = 0;
  // Whether it can load a fusion that calls LAPACK, whose kernel has no code.
  virtual bool has_lapack() = 0;
  // Autotuning: the position of the fastest, or nothing if they cannot be timed now.
  virtual std::optional<int> fastest(const plan::Fusion& fusion,
                                     std::span<const Binary> choices) = 0;

 protected:
  ~Loader() = default;
};

struct Request {
  import::DeviceConfig device_config;
  bool deterministic = false;  // The option of that name asks for it too.
  // Kernels to take before any is looked for or generated. They must be for the same processor.
  const MachineCode* known = nullptr;
  Loader* loader = nullptr;
  bool needs_code = true;  // Or only the plan.
};

// `bytes` are in any format that import::read_program knows.
Compiled compile(const Target& target, const Options& options, std::string_view bytes,
                 const Request& request = {});
Compiled compile(const Target& target, const Options& options, ir::Program program,
                 const Request& request = {});

}  // namespace kermes::compiler
