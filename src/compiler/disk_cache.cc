#include "compiler/disk_cache.h"

#include "compiler/checksum.h"
#include "support/error.h"

namespace kermes::compiler {

DiskCache::DiskCache(const Options& options, const Target& target, bool autotuned)
    : files_(options.cache_dir, options.cache_bytes),
      made_for_(cat(target.processor(), ", ", target.tuning(), autotuned ? ", autotuned" : "")) {}

std::string DiskCache::file_name(std::string_view signature) const {
  return checksum(cat(build_id(), made_for_, signature));
}

KernelCodePtr DiskCache::find(std::string_view signature) const {
  std::string name = file_name(signature);
  std::optional<std::string> bytes = files_.read(name);
  if (!bytes) return nullptr;
  try {
    std::optional<MachineCode> code = decode_machine_code(*bytes);
    if (code && code->processor == made_for_ && code->kernels.size() == 1 &&
        code->kernels[0]->signature == signature) {
      return code->kernels[0];
    }
  } catch (const Error& error) {
    log(LogLevel::Info, "ignoring the cached kernel ", name, ": ", error.what());
  }
  return nullptr;
}

void DiskCache::insert(const KernelCodePtr& kernel) const {
  if (files_) files_.write(file_name(kernel->signature), encode({made_for_, {kernel}}));
}

}  // namespace kermes::compiler
