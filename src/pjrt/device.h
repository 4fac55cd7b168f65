// A device as a client sees it, with its description and its memories.
#pragma once

#include <deque>
#include <mutex>

#include "pjrt/memory.h"
#include "runtime/collectives/cluster.h"

struct PJRT_DeviceDescription {
  // The kind starts with the target.
  PJRT_DeviceDescription(int id, int process, std::string kind, int cores);
  PJRT_DeviceDescription(const PJRT_DeviceDescription&) = delete;

  int id, process;
  std::string kind;
  std::string name;       // What JAX prints for str(device),
  std::string long_name;  // and for repr(device).
  std::string compute_capability;
  std::vector<PJRT_NamedValue> attributes;  // Named as XLA's GPU plugin names them.
};

struct PJRT_Device {
 public:
  PJRT_Device(int id, kermes::runtime::Cluster::Member member);
  PJRT_Device(const PJRT_Device&) = delete;

  kermes::runtime::Device& local() const;  // Throws InvalidArgument if it is another process's.
  kermes::pjrt::Memory& memory(int kind) const { return kermes::pjrt::Memory::of(memories[kind]); }
  kermes::runtime::Device& host(bool is_pinned);  // Each is opened on first use.

  std::shared_ptr<kermes::runtime::Device> runtime;  // Null if it is another process's.
  PJRT_DeviceDescription description;
  std::array<PJRT_Memory*, kermes::pjrt::kMemoryKinds.size()> memories{};  // By kind.

 private:
  std::deque<kermes::pjrt::Memory> owned_memories_;
  std::array<std::once_flag, 2> hosts_opened_;
  std::array<std::shared_ptr<kermes::runtime::Device>, 2> hosts_;
};
