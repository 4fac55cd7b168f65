// A program compiled for each of this process's devices among those that run it together.
#pragma once

#include "import/device_config.h"
#include "runtime/collectives/rendezvous.h"
#include "runtime/executor/executable.h"

namespace kermes::runtime {

// Safe to run from many threads at once.
class MultiDeviceExecutable {
 public:
  using Part = std::shared_ptr<const Executable>;

  // `program` is in any format that import::read_program knows. See compiler::Request for
  // `deterministic` and `known`.
  MultiDeviceExecutable(DeviceGroup group, std::string_view program,
                        const import::DeviceConfig& device_config, bool deterministic,
                        const compiler::MachineCode* known = nullptr);

  const std::vector<Part>& parts() const { return parts_; }  // In the order of their ranks.

  // As Executable::execute, with an entry for each part. If it fails on one device once it has
  // started, it fails on all that wait for that one.
  std::vector<Execution> execute(std::span<const std::vector<Buffer>> arguments,
                                 std::span<HostChannels* const> channels) const;

 private:
  std::shared_ptr<const DeviceGroup> group_;
  std::vector<Part> parts_;
  std::vector<int> ranks_;  // Of the parts, as are the streams.
  std::vector<Stream*> streams_;
  uint64_t fingerprint_ = 0;  // If other processes take part.
};

}  // namespace kermes::runtime
