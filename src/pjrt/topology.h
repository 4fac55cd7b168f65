// Devices to compile for, which need not be in this machine.
#pragma once

#include "compiler/target.h"
#include "pjrt/device.h"

struct PJRT_TopologyDescription {
 public:
  explicit PJRT_TopologyDescription(kermes::Options options) : options_(std::move(options)) {}
  PJRT_TopologyDescription(const PJRT_TopologyDescription&) = delete;

  void add(kermes::compiler::Target target, std::string kind, int process = 0);
  void add(const std::string& kind, int process);  // The kind starts with the target.
  void add(const kermes::runtime::Device& device, int process = 0);

  const kermes::Options& options() const { return options_; }
  const std::vector<PJRT_DeviceDescription*>& descriptions() const { return descriptions_; }
  const kermes::compiler::Target& target(int64_t id) const;  // Throws InvalidArgument if none.

 private:
  kermes::Options options_;
  std::vector<kermes::compiler::Target> targets_;  // By id, as are the others.
  std::vector<std::unique_ptr<PJRT_DeviceDescription>> owned_descriptions_;
  std::vector<PJRT_DeviceDescription*> descriptions_;
};
