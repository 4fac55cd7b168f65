// Machine code for the processor that runs Kermes. Everything here may be called from many
// threads at once.
#pragma once

#include <memory>
#include <span>

#include "codegen/dump.h"
#include "kernel/hardware.h"
#include "kernel/kernel.h"

namespace kermes::codegen::host {

// `threads` counts the processors in the affinity mask.
kernel::Cpu detect_cpu();

constexpr int64_t kScratchAlignment = 64;

struct Object {
  std::string file;
  int64_t scratch_bytes = 0;
};

Object compile(const kernel::Kernel& kernel, const kernel::Cpu& cpu, const Dump& dump = nullptr);

// A kernel loaded into this process. Copies share the code, which is freed with the last.
struct Function {
  // Runs one group. `arguments` has a pointer for each argument array. `scratch` is the calling
  // thread's own: at least Object::scratch_bytes, aligned to kScratchAlignment.
  using Entry = void (*)(void* const* arguments, int64_t group, void* scratch);

  Function(std::string_view object_file, std::string_view kernel_name);

  std::shared_ptr<void> code;
  Entry entry;
};

// One object file that holds them all, which only `dump` receives.
void compile_together(std::span<const kernel::Kernel> kernels, const kernel::Cpu& cpu,
                      const Dump& dump);

}  // namespace kermes::codegen::host
