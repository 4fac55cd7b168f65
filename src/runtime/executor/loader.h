// Compiles for a device that is open, and loads the kernels on it.
#pragma once

#include "compiler/compilation.h"
#include "runtime/backend.h"

namespace kermes::runtime {

struct LoadedProgram {
  compiler::Compiled compiled;
  std::vector<KernelPtr> kernels;  // For each fusion. Empty if there is no device.
};

LoadedProgram compile(Device& device, std::string_view bytes, compiler::Request request = {});
LoadedProgram compile(Device& device, ir::Program program);
// What was compiled for another device with the same processor.
LoadedProgram load(Device& device, compiler::Compiled compiled);

}  // namespace kermes::runtime
