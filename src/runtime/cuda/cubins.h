// What the driver makes of PTX, kept in the cache on disk. The driver's own cache is off or
// short-lived in many containers.
#pragma once

#include <optional>

#include "runtime/cuda/context.h"
#include "support/options.h"

namespace kermes::runtime::cuda {

// Safe to use from any thread.
class Cubins {
 public:
  Cubins(Context& context, const std::string& target, const Options& options);

  // Nothing if there is no cache, or if the driver refuses the PTX.
  std::optional<std::string> of(const std::string& ptx) const;

 private:
  std::optional<std::string> compile(const std::string& ptx) const;

  Context& context_;
  const std::string made_for_, folder_;
  const int64_t capacity_bytes_;
};

}  // namespace kermes::runtime::cuda
