// The compiler's stages, from a program's bytes to kernels loaded on a device.
#pragma once

#include "compiler/machine_code.h"
#include "import/device_config.h"
#include "runtime/backend.h"

namespace kermes::runtime {

struct Compiled {
  ir::Program program;  // As it was read, and partitioned.
  plan::Plan plan;
  compiler::MachineCode code;      // A kernel for each fusion.
  std::vector<KernelPtr> kernels;  // The same, loaded. Null if there is no device.
  bool deterministic = false;      // It gives the same bits in every run.
};

// Kernels are taken from `known`, if it is given, before any is looked for or generated. Throws
// InvalidArgument if it is for another processor. The program is deterministic if the argument or
// the option of that name says so.
Compiled compile(Device& device, std::string_view bytes,
                 const import::DeviceConfig& device_config = {},
                 const compiler::MachineCode* known = nullptr, bool deterministic = false);
Compiled compile(Device& device, ir::Program program);
// For a device that need not be in this machine.
Compiled compile(const compiler::Target& target, const Options& options, std::string_view bytes,
                 const import::DeviceConfig& device_config = {}, bool deterministic = false);
// The same again, for another device with the same processor.
Compiled load(Device& device, Compiled compiled);

}  // namespace kermes::runtime
