// A device as a client sees it, with its description and its memories.
#pragma once

#include <mutex>

#include "pjrt/memory.h"

struct PJRT_DeviceDescription {
  PJRT_DeviceDescription(int id, std::string kind);

  int id;
  std::string kind;
  std::string name;       // What JAX prints for str(device),
  std::string long_name;  // and for repr(device).
};

struct PJRT_Device {
 public:
  PJRT_Device(int id, std::shared_ptr<kermes::runtime::Device> opened);
  PJRT_Device(const PJRT_Device&) = delete;

  kermes::runtime::Device& host();  // Opened on first use.

  std::shared_ptr<kermes::runtime::Device> runtime;
  PJRT_DeviceDescription description;
  std::array<PJRT_Memory*, kermes::pjrt::kMemoryKinds.size()> memories{};  // By kind.

 private:
  std::array<PJRT_Memory, kermes::pjrt::kMemoryKinds.size()> owned_memories_{};
  std::once_flag host_opened_;
  std::shared_ptr<kermes::runtime::Device> host_;
};
