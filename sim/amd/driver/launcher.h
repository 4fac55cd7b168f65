// Runs one queue's kernels in the interpreter: names them, shows it the card's memory, checks their
// accesses against the fences, and counts them. Not thread-safe.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "driver/fault.h"
#include "driver/process.h"
#include "isa/dispatch.h"

namespace kermes::sim {

struct Kernel {
  KernelIdentity identity;
  uint32_t wave_size = 0;
  uint32_t argument_bytes = 0;  // 0 for ROCr's own, whose descriptors do not say

  std::string description() const { return "kernel '" + identity.name + "'"; }
};

class Launcher final : private isa::AddressSpace {
 public:
  // The caller ends `lease` after each call below.
  Launcher(Process& process, size_t gpu, Lease& lease);

  // Throws a QueueFault if there is no kernel at `descriptor`.
  Kernel identify(uint64_t descriptor);
  // Being cancelled is not a fault.
  std::optional<QueueFault> run(const Kernel& kernel, bool barrier_bit,
                                const isa::Dispatch& dispatch);

 private:
  // A buffer that holds kernels, as it was when they were decoded.
  struct Code {
    uint64_t handle = 0;
    uint64_t invalidations = 0;
    size_t hash = 0;
    std::map<uint64_t, Kernel> kernels;  // by descriptor
  };

  // Checks the running kernel's accesses to one buffer against the fences.
  class FenceWatcher final : public isa::Watcher {
   public:
    FenceWatcher(const Launcher& launcher, const Buffer& buffer)
        : launcher_(launcher), buffer_(buffer) {}
    std::optional<std::string> read(uint64_t address, uint64_t bytes) override {
      return launcher_.process_.fences.read(launcher_.operation_, buffer_, address, bytes);
    }
    void write(uint64_t address, uint64_t bytes) override {
      Fences::write(launcher_.operation_, buffer_, address, bytes);
    }

   private:
    const Launcher& launcher_;
    const Buffer& buffer_;
  };

  std::optional<isa::Allocation> find(uint64_t address) const override;
  Code& current_code(const Buffer& buffer);
  void count(const Kernel& kernel, bool barrier_bit, const isa::Counters& counters);

  Process& process_;
  const size_t gpu_;
  Lease& lease_;
  std::unique_ptr<isa::Interpreter> interpreter_;
  std::map<uint64_t, Code> code_;  // by address
  Fences::Operation operation_;
  mutable std::map<uint64_t, FenceWatcher> watchers_;  // by buffer handle
};

}  // namespace kermes::sim
