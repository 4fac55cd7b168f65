#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/Host.h>
#include <unistd.h>

#include <algorithm>

#include "codegen/host/compile.h"
#include "support/processors.h"
#include "support/text.h"

namespace kermes::codegen::host {

kernel::Cpu detect_cpu() {
  llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
  std::vector<std::string> switches;
  for (const auto& [name, is_on] : features) switches.push_back((is_on ? '+' : '-') + name.str());
  std::ranges::sort(switches);

  kernel::Cpu cpu{.name = llvm::sys::getHostCPUName().str(),
                  .features = join(switches, ","),
                  .threads = usable_processors()};
  if (features.lookup("avx512bw") && features.lookup("avx512dq") && features.lookup("avx512vl")) {
    cpu.vector_bytes = 64;
    cpu.vector_registers = 32;
  } else if (features.lookup("avx2")) {
    cpu.vector_bytes = 32;
  }
  if (long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) cpu.l2_bytes = bytes;
  return cpu;
}

}  // namespace kermes::codegen::host
