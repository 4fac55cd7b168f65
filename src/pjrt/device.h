// A device as a client sees it, with its description and its memories.
#pragma once

#include <mutex>

#include "pjrt/memory.h"
#include "runtime/collectives/cluster.h"

struct PJRT_DeviceDescription {
  PJRT_DeviceDescription(int id, int process, std::string kind);

  int id, process;
  std::string kind;
  std::string name;       // What JAX prints for str(device),
  std::string long_name;  // and for repr(device).
};

struct PJRT_Device {
 public:
  PJRT_Device(int id, kermes::runtime::Cluster::Member member);
  PJRT_Device(const PJRT_Device&) = delete;

  kermes::runtime::Device& local() const;  // Throws InvalidArgument if it is another process's.
  kermes::runtime::Device& host();         // Opened on first use.

  std::shared_ptr<kermes::runtime::Device> runtime;  // Null if it is another process's.
  PJRT_DeviceDescription description;
  std::array<PJRT_Memory*, kermes::pjrt::kMemoryKinds.size()> memories{};  // By kind.

 private:
  std::array<PJRT_Memory, kermes::pjrt::kMemoryKinds.size()> owned_memories_{};
  std::once_flag host_opened_;
  std::shared_ptr<kermes::runtime::Device> host_;
};
