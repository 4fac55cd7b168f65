// Generated kernels, kept between processes in the folder that the cache_dir option names.
#pragma once

#include "compiler/machine_code.h"
#include "support/file_store.h"
#include "support/options.h"

namespace kermes::compiler {

// A file holds its whole key, so neither a damaged file nor a clash of names is taken for a hit.
class DiskCache {
 public:
  DiskCache(const Options& options, const Target& target, bool autotuned);

  KernelCodePtr find(std::string_view signature) const;  // Null if absent.
  void insert(const KernelCodePtr& kernel) const;

 private:
  std::string file_name(std::string_view signature) const;

  FileStore files_;
  std::string made_for_;  // All that decides a kernel's code, but for its fusion and the build.
};

}  // namespace kermes::compiler
